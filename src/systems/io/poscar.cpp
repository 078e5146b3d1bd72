#include "systems/io/poscar.h"

#include <numeric>

#include "systems/io/elements.h"
#include "systems/io/fields.h"
#include "systems/io/limits.h"

namespace dpsinter {
namespace {

constexpr std::string_view comment_marks = "#!";

Words next_words(LineReader& lines, std::string_view what) {
  Words words = split_words(without_comment(required_line(lines, what), comment_marks));
  if (words.empty()) fail("the line is blank, expected {}", what);
  return words;
}

// VASP reads the numbers that it needs, so any words may follow them.
std::size_t leading_numbers(const Words& words) {
  return std::find_if_not(words.begin(), words.end(), starts_as_number) - words.begin();
}

Vec3 times(const Vec3& a, const Vec3& b) { return {a[0] * b[0], a[1] * b[1], a[2] * b[2]}; }

// Factors for x, y and z. A lone negative one stands for the cell's volume.
Vec3 read_scale(LineReader& lines) {
  const Words words = next_words(lines, "the scale");
  const double first = finite_number(words[0], "the scale");
  const std::size_t count = leading_numbers(words);
  if (count == 1 && first != 0) return {first, first, first};
  const Vec3 scale = count == 3 ? finite_vector(words, 0, "a scale") : Vec3{};
  if (scale[0] <= 0 || scale[1] <= 0 || scale[2] <= 0) {
    fail("expected one scale that is not zero, or three positive ones");
  }
  return scale;
}

// Turns a volume in `scale` into factors.
Cell read_cell(LineReader& lines, Vec3& scale) {
  Cell cell{.periodic = {true, true, true}};
  for (Vec3& vector : cell.vectors) {
    const Words words = next_words(lines, "a cell vector");
    vector = finite_vector(words, 0, "a cell component");
    if (leading_numbers(words) > 3) fail("a cell vector has more than three components");
  }
  if (scale[0] < 0) scale.fill(cell.volume() > 0 ? std::cbrt(-scale[0] / cell.volume()) : 1);
  for (Vec3& vector : cell.vectors) vector = times(vector, scale);
  validate(cell);
  return cell;
}

// "Na_pv" and "Na_pv/6a2f546d" name potentials for Na. Other names stay whole.
std::string_view without_suffix(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_first_of("_/"));
  return is_element_symbol(stem) ? stem : name;
}

struct Species {
  Words names;  // Empty, or one for each count.
  std::vector<std::size_t> counts;
};

// Long lists of names and of counts go on over several lines.
Species read_species(LineReader& lines, std::string_view title) {
  Species species;
  Words words = next_words(lines, "the species");
  for (; !starts_as_number(words[0]); words = next_words(lines, "the numbers of atoms")) {
    species.names.insert(species.names.end(), words.begin(), words.end());
    if (species.names.size() > system_limits::types) {
      fail("the species are past the limit of {}", system_limits::types);
    }
  }
  for (; starts_as_number(words[0]); words = next_words(lines, "the numbers of atoms")) {
    words.resize(leading_numbers(words));
    for (const std::string_view word : words) {
      species.counts.push_back(integer_within(word, 0, system_limits::atoms, "a number of atoms"));
    }
    if (species.counts.size() >= species.names.size()) break;
  }
  if (species.counts.size() > system_limits::types) {
    fail("the species are past the limit of {}", system_limits::types);
  }
  if (species.names.empty()) {
    words = split_words(title);
    const auto is_element = [](auto name) { return is_element_symbol(without_suffix(name)); };
    if (words.size() == species.counts.size() &&
        std::all_of(words.begin(), words.end(), is_element)) {
      species.names = words;
    }
  } else if (species.counts.size() != species.names.size()) {
    fail("there are {} names of species and {} numbers of atoms", species.names.size(),
         species.counts.size());
  }
  return species;
}

// Only a first letter counts. VASP takes every unknown one for Direct, which would hide a lost
// line.
bool read_is_cartesian(LineReader& lines) {
  constexpr std::string_view expected = "Direct or Cartesian";
  Words words = next_words(lines, expected);
  if (lower_case(words[0]).starts_with('s')) words = next_words(lines, expected);
  if (words.size() > 1 && words[1].starts_with("configuration=")) {
    fail("this is an XDATCAR file, which is not supported; convert it to extended XYZ");
  }
  const char letter = lower_case(words[0])[0];
  if (letter != 'c' && letter != 'k' && letter != 'd') {
    fail("found {}, expected {}", quote(words[0]), expected);
  }
  return letter != 'd';
}

System read_poscar(LineReader& lines) {
  const std::string_view title = required_line(lines, "the title");
  Vec3 scale = read_scale(lines);
  Frame frame{.cell = read_cell(lines, scale)};
  const Species species = read_species(lines, title);
  const auto atoms = std::accumulate(species.counts.begin(), species.counts.end(), std::size_t{0});
  if (atoms == 0 || atoms > system_limits::atoms) {
    fail("there are {} atoms, expected 1 to {}", atoms, system_limits::atoms);
  }
  const bool cartesian = read_is_cartesian(lines);

  frame.positions.reserve(lines_that_fit(lines, atoms, 3));
  Words words;
  while (frame.positions.size() < atoms) {
    const auto line = lines.next();
    if (!line) fail("the file ends after {} of its {} atoms", frame.positions.size(), atoms);
    split_words_into(without_comment(*line, comment_marks), words);
    const Vec3 given = finite_vector(words, 0, "a coordinate");
    frame.positions.push_back(
        checked_position(cartesian ? times(given, scale) : combine(frame.cell.vectors, given)));
  }
  // Velocities may follow, but only after a line that is blank or holds a keyword.
  if (starts_as_number(lines.next().value_or(""))) {
    fail("there are more positions than the {} atoms that the header counts", atoms);
  }

  TypeMapBuilder types;
  frame.types.reserve(atoms);
  for (std::size_t index = 0; index < species.counts.size(); ++index) {
    const int type = species.names.empty() ? static_cast<int>(index)
                                           : types.type_of(without_suffix(species.names[index]));
    frame.types.insert(frame.types.end(), species.counts[index], type);
  }
  System system{.type_map = types.names()};
  system.frames.push_back(std::move(frame));
  return system;
}

}  // namespace

System parse_poscar(std::string_view text) {
  LineReader lines(text);
  return with_line_number(lines, [&] { return read_poscar(lines); });
}

}  // namespace dpsinter
