#include "systems/io/structure_file.h"

#include "systems/io/fields.h"
#include "systems/io/lammps_data.h"
#include "systems/io/lammps_dump.h"
#include "systems/io/npy.h"
#include "systems/io/poscar.h"
#include "systems/io/xdatcar.h"
#include "systems/io/xyz.h"

namespace dpsinter {
namespace {

std::size_t leading_numbers(std::string_view line) {
  line = without_comment(line, "#!");
  std::size_t count = 0;
  while (to_double(take_word(line))) ++count;
  return count;
}

// The line "2 atom types" or "6 atoms", whose last word is `last`.
bool is_lammps_count(std::string_view line, std::string_view last) {
  const Words words = split_words(without_comment(line));
  return words.size() > 1 && words.size() < 4 && to_integer(words[0]) && words.back() == last;
}

}  // namespace

// The first line of a POSCAR or LAMMPS file is free text, as is the second of an XYZ file. So the
// tests that look past both come first, and the weaker ones serve to report damage in a file's own
// terms.
StructureParser find_parser(std::string_view start) {
  if (start.starts_with(npy_magic)) fail("is one array; give the folder that holds type.raw");
  Words lines;
  LineReader reader(start);
  while (const auto line = reader.next()) lines.push_back(*line);
  const auto first =
      std::find_if(lines.begin(), lines.end(), [](auto line) { return !line.empty(); });
  if (first == lines.end()) fail("the file is empty");
  if (first->starts_with("ITEM:")) return parse_lammps_dump;
  const bool starts_with_count = to_integer(*first).has_value();
  lines.resize(std::max<std::size_t>(lines.size(), 5));
  const auto has_lammps_count = [&](std::size_t from, std::string_view last) {
    return std::any_of(lines.begin() + from, lines.end(),
                       [&](std::string_view line) { return is_lammps_count(line, last); });
  };

  const std::size_t scales = leading_numbers(lines[1]);
  if (scales > 0 && leading_numbers(lines[2]) == 3 && leading_numbers(lines[3]) == 3 &&
      leading_numbers(lines[4]) == 3) {
    const bool trajectory = std::any_of(lines.begin() + 5, lines.end(), is_configuration_line);
    return trajectory ? parse_xdatcar : parse_poscar;
  }
  if (has_lammps_count(1, "types") && has_lammps_count(1, "atoms")) return parse_lammps_data;
  if (starts_with_count) return parse_xyz;
  if (has_lammps_count(0, "atoms") || has_lammps_count(0, "types")) return parse_lammps_data;
  const bool has_vector = leading_numbers(lines[2]) == 3 || leading_numbers(lines[3]) == 3;
  if (scales > 0 && scales <= 3 && (has_vector || lines[2].empty())) return parse_poscar;
  return nullptr;
}

StructureParser parser_for(std::string_view start) {
  const StructureParser parser = find_parser(start);
  if (parser == nullptr) fail("{}", describe_unknown_format(start));
  return parser;
}

std::string describe_unknown_format(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) return "is compressed with gzip";
  return fmt::format(
      "is not an extended XYZ, POSCAR, XDATCAR, LAMMPS data, LAMMPS dump or HDF5 file: it starts "
      "with {}",
      quote(LineReader(start).next().value_or("")));
}

}  // namespace dpsinter
