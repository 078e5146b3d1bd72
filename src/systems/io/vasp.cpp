#include "systems/io/vasp.h"

#include <numeric>

#include "systems/io/fields.h"
#include "systems/io/limits.h"

namespace dpsinter {
namespace {

constexpr std::string_view comment_marks = "#!";

Words next_words(TextLines& lines, std::string_view what) {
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
Vec3 read_scale(TextLines& lines) {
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
Cell read_cell(TextLines& lines, Vec3& scale) {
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
Species read_species(TextLines& lines, std::string_view title) {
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
bool read_is_cartesian(TextLines& lines) {
  constexpr std::string_view expected = "Direct or Cartesian";
  Words words = next_words(lines, expected);
  if (lower_case(words[0]).starts_with('s')) words = next_words(lines, expected);
  const char letter = lower_case(words[0])[0];
  if (letter != 'c' && letter != 'k' && letter != 'd') {
    fail("found {}, expected {}", quote(words[0]), expected);
  }
  return letter != 'd';
}

}  // namespace

VaspHeader read_vasp_header(TextLines& lines, std::string_view title, TypeMapBuilder& types) {
  VaspHeader header{.scale = read_scale(lines)};
  header.cell = read_cell(lines, header.scale);
  const Species species = read_species(lines, title);
  header.counts = species.counts;
  header.atoms = std::accumulate(species.counts.begin(), species.counts.end(), std::size_t{0});
  if (header.atoms == 0 || header.atoms > system_limits::atoms) {
    fail("there are {} atoms, expected 1 to {}", header.atoms, system_limits::atoms);
  }
  header.named = !species.names.empty();
  for (std::size_t index = 0; index < species.counts.size(); ++index) {
    header.types.push_back(header.named ? types.type_of(without_suffix(species.names[index]))
                                        : static_cast<int>(index));
  }
  header.cartesian = read_is_cartesian(lines);
  return header;
}

Frame read_vasp_frame(TextLines& lines, const VaspHeader& header) {
  Frame frame{.cell = header.cell};
  frame.positions.reserve(lines_that_fit(lines, header.atoms, 3));
  Words words;
  for (std::size_t done = 0; done < header.atoms; ++done) {
    split_words_into(without_comment(atom_line(lines, done, header.atoms), comment_marks), words);
    const Vec3 given = finite_vector(words, 0, "a coordinate");
    frame.positions.push_back(checked_position(
        header.cartesian ? times(given, header.scale) : combine(frame.cell.vectors, given)));
  }
  frame.types.reserve(header.atoms);
  for (std::size_t index = 0; index < header.counts.size(); ++index) {
    frame.types.insert(frame.types.end(), header.counts[index], header.types[index]);
  }
  return frame;
}

}  // namespace dpsinter
