#include "systems/io/xyz.h"

#include "systems/io/elements.h"
#include "systems/io/fields.h"
#include "systems/io/limits.h"
#include "systems/io/xyz_info.h"

namespace dpsinter {
namespace {

std::string_view species_of(const Words& words, const XyzColumns& columns) {
  if (!columns.species) {
    const std::string_view number = words[columns.atomic_number.value_or(0)];
    return element_symbol(static_cast<int>(integer_within(number, 1, last_element, "Z")));
  }
  const std::string_view name = words[*columns.species];
  // Some programs write atomic numbers here, and LAMMPS writes its own types.
  if (starts_as_number(name)) {
    fail("the species is {}, which may be an atomic number or a type; write the element's symbol",
         quote(name));
  }
  return name;
}

void read_atom(const Words& words, const XyzColumns& columns, TypeMapBuilder& types, Frame& frame) {
  frame.types.push_back(types.type_of(species_of(words, columns)));
  frame.positions.push_back(
      checked_position(finite_vector(words, columns.position, "a coordinate")));
  if (columns.force) {
    const Vec3 force = finite_vector(words, *columns.force, "a force");
    frame.labels.forces.insert(frame.labels.forces.end(), force.begin(), force.end());
  }
  if (columns.energy) {
    frame.labels.atomic_energy.push_back(finite_number(words[*columns.energy], "an atomic energy"));
  }
  for (std::size_t k = 0; k < columns.aparam_count; ++k) {
    frame.aparam.push_back(finite_number(words[columns.aparam + k], "a value of aparam"));
  }
}

Frame read_frame(LineReader& lines, std::size_t atoms, TypeMapBuilder& types) {
  Frame frame;
  XyzColumns columns = parse_xyz_info(required_line(lines, "the frame's second line"), frame);
  const std::size_t room = lines_that_fit(lines, atoms, columns.count.value_or(4));
  frame.types.reserve(room);
  frame.positions.reserve(room);
  if (columns.force) frame.labels.forces.reserve(3 * room);
  Words words;
  while (frame.size() < atoms) {
    const auto line = lines.next();
    if (!line) fail("the file ends after {} of the frame's {} atoms", frame.size(), atoms);
    split_words_into(*line, words);
    if (!columns.count) columns.count = std::max<std::size_t>(words.size(), 4);
    if (words.size() != *columns.count) {
      fail("there are {} columns, expected {} for atom {} of {}", words.size(), *columns.count,
           frame.size() + 1, atoms);
    }
    read_atom(words, columns, types, frame);
  }
  return frame;
}

}  // namespace

System parse_xyz(std::string_view text) {
  LineReader lines(text);
  return with_line_number(lines, [&] {
    System system{.numbered = false};
    TypeMapBuilder types;
    while (const auto line = lines.next()) {
      if (line->empty()) continue;
      if (system.frames.size() == system_limits::frames) {
        fail("the frames are past the limit of {}", system_limits::frames);
      }
      const auto atoms = integer_within(*line, 1, system_limits::atoms, "the number of atoms");
      system.frames.push_back(read_frame(lines, atoms, types));
    }
    if (system.frames.empty()) fail("there are no frames");
    system.type_map = types.names();
    return system;
  });
}

}  // namespace dpsinter
