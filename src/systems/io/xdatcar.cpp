#include "systems/io/xdatcar.h"

#include "systems/io/fields.h"
#include "systems/io/vasp.h"

namespace dpsinter {
namespace {

// Reads up to the positions of the next frame, and is false if there is none.
bool find_configuration(TextLines& lines, VaspHeader& header, TypeMapBuilder& types) {
  bool after_blank = false;
  for (; lines.peek() == ""; lines.next()) after_blank = true;
  const auto line = lines.peek();
  if (!line) return false;
  if (is_configuration_line(*line)) {
    lines.next();
    header.cartesian = !lower_case(*line).starts_with('d');
    return true;
  }
  const Words words = split_words(*line);
  const bool numbers =
      std::ranges::all_of(words, [](std::string_view word) { return to_double(word).has_value(); });
  if (numbers && words.size() == 3) {
    // Early releases of VASP 5 put only a blank line between frames.
    if (after_blank) return true;
    lines.next();
    fail("there are more positions than the {} atoms that the header counts", header.atoms);
  }
  // A number after a blank line is the scale of a header that has no title.
  const std::string_view title = after_blank && numbers ? "" : required_line(lines, "the title");
  const bool named = header.named;
  header = read_vasp_header(lines, title, types);
  if (header.named != named) fail("some headers name the species and others do not");
  return true;
}

}  // namespace

bool is_configuration_line(std::string_view line) {
  const std::string first = lower_case(take_word(line));
  return (first == "direct" || first == "cartesian") &&
         lower_case(take_word(line)).starts_with("configuration");
}

System parse_xdatcar(TextLines& lines, Reading& reading) {
  return with_line_number(lines, [&] {
    System system;
    TypeMapBuilder types;
    VaspHeader header = read_vasp_header(lines, required_line(lines, "the title"), types);
    do {
      if (reading.takes_next()) {
        system.frames.push_back(read_vasp_frame(lines, header));
      } else {
        skip_atoms(lines, header.atoms);
      }
      lines.forget();
    } while (find_configuration(lines, header, types) && !reading.finished());
    system.type_map = types.names();
    return system;
  });
}

}  // namespace dpsinter
