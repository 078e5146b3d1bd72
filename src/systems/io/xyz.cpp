#include "systems/io/xyz.h"

#include "systems/io/elements.h"
#include "systems/io/fields.h"
#include "systems/io/xyz_info.h"

namespace dpsinter {
namespace {

std::string_view species_of(const Words& words, const XyzColumns& columns) {
  const std::string_view name = columns.species ? words[columns.species->first] : "";
  if (!name.empty() && !starts_as_number(name)) return name;
  // Some programs write atomic numbers as species, and LAMMPS writes its own types.
  if (!columns.atomic_number) {
    fail("the species is {}, which may be an atomic number or a type; write the element's symbol",
         quote(name));
  }
  const std::string_view number = words[columns.atomic_number->first];
  return element_symbol(static_cast<int>(integer_within(number, 1, last_element, "Z")));
}

void append_label(const Words& words, const XyzColumn& column, double unit, std::string_view what,
                  std::vector<double>& label) {
  for (std::size_t k = 0; k < column.width; ++k) {
    label.push_back(unit * any_number(words[column.first + k], what));
  }
}

void read_atom(const Words& words, const XyzColumns& columns, TypeMapBuilder& types, Frame& frame) {
  const XyzUnits& units = columns.units;
  Labels& labels = frame.labels;
  frame.types.push_back(types.type_of(species_of(words, columns)));
  const Vec3 position = finite_vector(words, columns.position.first, "a coordinate");
  frame.positions.push_back(checked_position(scaled(position, units.length)));
  if (columns.force)
    append_label(words, *columns.force, units.of_force(), "a force", labels.forces);
  if (columns.energy) {
    append_label(words, *columns.energy, units.energy, "an atomic energy", labels.atomic_energy);
  }
  if (columns.stress) {
    // In ASE the stresses of the atoms add up to that of the cell.
    std::vector<double> stress;
    append_label(words, *columns.stress, units.of_stress(), "an atomic stress", stress);
    const std::vector<double> virial = xyz_tensor(stress, -frame.cell.volume());
    labels.atomic_virial.insert(labels.atomic_virial.end(), virial.begin(), virial.end());
  }
  if (!columns.aparam) return;
  for (std::size_t k = 0; k < columns.aparam->width; ++k) {
    frame.aparam.push_back(finite_number(words[columns.aparam->first + k], "a value of aparam"));
  }
}

Frame read_frame(TextLines& lines, std::string_view info, std::size_t atoms, TypeMapBuilder& types,
                 Reading& reading) {
  Frame frame;
  XyzColumns columns = parse_xyz_info(info, frame, reading);
  const std::size_t room = lines_that_fit(lines, atoms, columns.count.value_or(4));
  frame.types.reserve(room);
  frame.positions.reserve(room);
  if (columns.force) frame.labels.forces.reserve(3 * room);
  Words words;
  while (frame.size() < atoms) {
    split_words_into(atom_line(lines, frame.size(), atoms), words);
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

System parse_xyz(TextLines& lines, Reading& reading) {
  return with_line_number(lines, [&] {
    System system{.numbered = false};
    TypeMapBuilder types;
    while (const auto line = lines.next()) {
      if (line->empty()) continue;
      // The count that follows the last wanted frame shows that the frame was whole.
      const auto atoms = integer_within(*line, 1, system_limits::atoms, "the number of atoms");
      if (reading.finished()) break;
      const std::string_view info = required_line(lines, "the frame's second line");
      if (reading.takes_next()) {
        system.frames.push_back(read_frame(lines, info, atoms, types, reading));
      } else {
        skip_atoms(lines, atoms);
      }
      lines.forget();
    }
    if (reading.seen() == 0) fail("there are no frames");
    system.type_map = types.names();
    return system;
  });
}

}  // namespace dpsinter
