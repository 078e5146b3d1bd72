#include "systems/io/poscar.h"

#include "systems/io/fields.h"
#include "systems/io/vasp.h"

namespace dpsinter {
namespace {

// Velocities and the state of a thermostat may follow the positions. Further structures may not,
// because they would be lost.
void check_rest_of_poscar(TextLines& lines, std::size_t atoms) {
  const std::string_view after = lines.next().value_or("");
  // Velocities start only after a line that is blank or holds a keyword.
  if (starts_as_number(after)) {
    fail("there are more positions than the {} atoms that the header counts", atoms);
  }
  bool after_counts = false;
  while (const auto line = lines.next()) {
    const std::string lower = lower_case(*line);
    if (after_counts &&
        (lower.starts_with("dir") || lower.starts_with("car") || lower.starts_with("sel"))) {
      fail("a second structure follows the first; give each a file of its own");
    }
    after_counts = !lower.empty() && lower.find_first_not_of("0123456789 \t") == std::string::npos;
    lines.forget();
  }
}

}  // namespace

System parse_poscar(TextLines& lines, Reading& reading) {
  return with_line_number(lines, [&] {
    TypeMapBuilder types;
    const VaspHeader header = read_vasp_header(lines, required_line(lines, "the title"), types);
    Frame frame = read_vasp_frame(lines, header);
    check_rest_of_poscar(lines, header.atoms);
    System system{.type_map = types.names()};
    if (reading.takes_next()) system.frames.push_back(std::move(frame));
    return system;
  });
}

}  // namespace dpsinter
