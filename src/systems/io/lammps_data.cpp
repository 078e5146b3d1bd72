#include "systems/io/lammps_data.h"

#include <fmt/ranges.h>

#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "systems/io/elements.h"
#include "systems/io/fields.h"
#include "systems/io/limits.h"

namespace dpsinter {
namespace {

// The columns of an atom's line. Its ID comes first, and three image flags may follow them all.
struct AtomStyle {
  std::string_view name;
  std::size_t type;
  std::size_t position;
  std::size_t columns;
};

constexpr AtomStyle atomic_style = {"atomic", 1, 2, 5};
constexpr std::array<AtomStyle, 10> atom_styles = {{
    atomic_style,
    {"charge", 1, 3, 6},
    {"molecular", 2, 3, 6},
    {"bond", 2, 3, 6},
    {"angle", 2, 3, 6},
    {"full", 2, 4, 7},
    {"sphere", 1, 4, 7},
    {"ellipsoid", 1, 4, 7},
    {"dipole", 1, 3, 9},
    {"spin", 1, 2, 9},
}};

AtomStyle style_of(std::string_view comment, std::size_t columns) {
  const std::string_view name = take_word(comment);
  std::vector<std::string_view> known;
  for (const AtomStyle& style : atom_styles) {
    // An accelerated variant, such as atomic/kk, has the same columns.
    if (style.name == name.substr(0, name.find('/'))) return style;
    known.push_back(style.name);
  }
  if (columns == 5 || (columns == 8 && name.empty())) return atomic_style;
  if (name.empty()) {
    fail("{} columns do not settle the atom style; name it, as in \"Atoms # full\"", columns);
  }
  fail("the atom style {} is not supported (supported: {})", quote(name), fmt::join(known, ", "));
}

// Header lines that count what a potential does not use.
bool is_unused_count(std::string_view keyword) {
  static const std::set<std::string_view> keywords = {
      "bonds",       "angles",         "dihedrals",      "impropers",  "bond types",
      "angle types", "dihedral types", "improper types", "ellipsoids", "lines",
      "triangles",   "bodies",         "crossterms"};
  return keywords.contains(keyword) || keyword.starts_with("extra ");
}

// write_data ends its title with "units = metal". Only metal and real have lengths in Å.
void check_units(std::string_view title) {
  constexpr std::string_view mark = "units = ";
  const std::size_t at = title.find(mark);
  if (at == std::string_view::npos) return;
  title.remove_prefix(at + mark.size());
  const std::string_view units = take_word(title);
  for (const std::string_view other : {"lj", "si", "cgs", "electron", "micro", "nano"}) {
    if (units == other) fail("its units are {}, expected metal or real, with lengths in Å", units);
  }
}

class DataReader {
 public:
  explicit DataReader(LineReader& lines) : lines_(lines) {}

  void read() {
    check_units(required_line(lines_, "the title"));
    read_header();
    while (!words_.empty()) {
      const std::string section = joined(0);
      const std::string title = lower_case(section);
      if (title == "atoms") {
        if (!ids_.empty()) fail("there are two Atoms sections");
        read_atoms();
      } else if (title == "masses") {
        read_masses();
      } else if (title == "atom type labels") {
        read_labels();
      } else {
        skip_section();
        continue;
      }
      advance();
      if (!words_.empty() && starts_as_number(words_[0])) {
        fail("{} has more lines than the header counts", section);
      }
    }
    if (ids_.empty()) fail("the file ends with no Atoms section");
  }

  System finish() {
    sort_by_id();
    System system{.type_map = type_map()};
    system.frames.push_back(std::move(frame_));
    return system;
  }

 private:
  // Goes to the next line that has words. At the end there are none.
  void advance() {
    words_.clear();
    while (words_.empty()) {
      const auto line = lines_.next();
      if (!line) return;
      const std::size_t mark = line->find('#');
      comment_ = mark == std::string_view::npos ? "" : trim(line->substr(mark + 1));
      split_words_into(line->substr(0, mark), words_);
    }
  }

  // Goes to the next of a section's `count` lines, of which `done` are read.
  void advance_within(std::string_view section, std::size_t done, std::size_t count) {
    advance();
    if (words_.size() < 2) fail("{} ends after {} of its {} lines", section, done, count);
  }

  std::string joined(std::size_t first) const {
    return fmt::format("{}", fmt::join(std::span(words_).subspan(first), " "));
  }

  // Each line is numbers and then a keyword. The first that is not starts the sections.
  void read_header() {
    std::set<std::string> seen;
    for (advance(); !words_.empty() && to_double(words_[0]); advance()) {
      const auto is_number = [](std::string_view word) { return to_double(word).has_value(); };
      const std::size_t count =
          std::find_if_not(words_.begin(), words_.end(), is_number) - words_.begin();
      const std::string keyword = joined(count);
      if (!read_header_line(keyword, count))
        fail("{} is not a known header line", quote(joined(0)));
      if (!seen.insert(keyword).second) fail("the header gives {} twice", quote(keyword));
    }
    const auto has = [&](const char* keyword) { return seen.contains(keyword); };
    const bool general = has("avec") || has("bvec") || has("cvec");
    if (general && (has("xlo xhi") || has("ylo yhi") || has("zlo zhi") || has("xy xz yz"))) {
      fail("the header gives the box both by its bounds and by its vectors");
    }
    for (const char* keyword : {"atoms", "atom types", general ? "avec" : "xlo xhi",
                                general ? "bvec" : "ylo yhi", general ? "cvec" : "zlo zhi"}) {
      if (!has(keyword)) fail("the header ends with no \"{}\" line", keyword);
    }
    if (std::any_of(words_.begin(), words_.end(), starts_as_number)) {
      fail("{} is neither a header line nor the title of a section", quote(joined(0)));
    }
    frame_.cell.periodic = {true, true, true};
    validate(frame_.cell);
  }

  // Goes to the next line that may be a title. A fix can add sections, so any name is allowed, but
  // a damaged title or a misplaced tilt must not be passed over as one.
  void skip_section() {
    const std::string title = joined(0);
    if (std::any_of(title.begin(), title.end(), [](char c) { return c < ' ' || c > '~'; })) {
      fail("{} is not the title of a section", quote(title));
    }
    do {
      if (words_.back() == "yz") fail("the tilt factors are damaged, or are outside the header");
      advance();
    } while (!words_.empty() && starts_as_number(words_[0]));
  }

  bool read_header_line(std::string_view keyword, std::size_t count) {
    Mat3& vectors = frame_.cell.vectors;
    for (int axis = 0; axis < 3; ++axis) {
      if (count == 2 && keyword == fmt::format("{0}lo {0}hi", "xyz"[axis])) {
        vectors[axis][axis] =
            finite_number(words_[1], "a bound") - finite_number(words_[0], "a bound");
        if (vectors[axis][axis] <= 0) fail("{0}hi is not above {0}lo", "xyz"[axis]);
        return true;
      }
      if (count == 3 && keyword == fmt::format("{}vec", "abc"[axis])) {
        vectors[axis] = finite_vector(words_, 0, "a cell component");
        return true;
      }
    }
    if (count == 3 && keyword == "xy xz yz") {
      const Vec3 tilt = finite_vector(words_, 0, "a tilt factor");
      vectors[1][0] = tilt[0];
      vectors[2][0] = tilt[1];
      vectors[2][1] = tilt[2];
    } else if (count == 1 && keyword == "atoms") {
      atoms_ = integer_within(words_[0], 1, system_limits::atoms, "the number of atoms");
    } else if (count == 1 && keyword == "atom types") {
      elements_.resize(integer_within(words_[0], 1, system_limits::types, "the number of types"));
    } else {
      return keyword == "abc origin" || is_unused_count(keyword);
    }
    return true;
  }

  int type_of(std::string_view word) const {
    if (const auto label = labels_.find(word); label != labels_.end()) return label->second;
    const auto types = static_cast<std::int64_t>(elements_.size());
    return static_cast<int>(integer_within(word, 1, types, "the atom type")) - 1;
  }

  void offer_name(int type, std::string_view name) {
    if (!is_element_symbol(name)) return;
    if (!elements_[type].empty() && elements_[type] != name) {
      fail("type {} is named both {} and {}", type + 1, elements_[type], name);
    }
    elements_[type] = name;
  }

  void read_labels() {
    for (std::size_t done = 0; done < elements_.size(); ++done) {
      advance_within("Atom Type Labels", done, elements_.size());
      const int type = type_of(words_[0]);
      if (starts_as_number(words_[1]) || !labels_.emplace(words_[1], type).second) {
        fail("the label {} is a number, or is used twice", quote(words_[1]));
      }
      offer_name(type, words_[1]);
    }
  }

  void read_masses() {
    for (std::size_t done = 0; done < elements_.size(); ++done) {
      advance_within("Masses", done, elements_.size());
      offer_name(type_of(words_[0]), comment_);
    }
  }

  void read_atoms() {
    const std::string_view hint = comment_;
    const std::size_t room = lines_that_fit(lines_, atoms_, atomic_style.columns);
    ids_.reserve(room);
    frame_.types.reserve(room);
    frame_.positions.reserve(room);
    AtomStyle style{};
    std::size_t columns = 0;
    for (std::size_t done = 0; done < atoms_; ++done) {
      advance_within("Atoms", done, atoms_);
      if (done == 0) {
        columns = words_.size();
        style = style_of(hint, columns);
        if (columns != style.columns && columns != style.columns + 3) {
          fail("there are {} columns, but the atom style {} has {}, or {} with image flags",
               columns, style.name, style.columns, style.columns + 3);
        }
      }
      if (words_.size() != columns) {
        fail("there are {} columns, but the first atom has {}", words_.size(), columns);
      }
      read_atom(style);
    }
  }

  void read_atom(const AtomStyle& style) {
    constexpr std::int64_t max_image = 1'000'000'000;
    ids_.push_back(
        integer_within(words_[0], 1, std::numeric_limits<std::int64_t>::max(), "the atom ID"));
    frame_.types.push_back(type_of(words_[style.type]));
    Vec3 position = finite_vector(words_, style.position, "a coordinate");
    for (std::size_t axis = 0; style.columns + axis < words_.size(); ++axis) {
      const auto image =
          integer_within(words_[style.columns + axis], -max_image, max_image, "an image flag");
      position = add(position, frame_.cell.vectors[axis], static_cast<double>(image));
    }
    frame_.positions.push_back(checked_position(position));
  }

  void sort_by_id() {
    if (std::adjacent_find(ids_.begin(), ids_.end(), std::greater_equal<>()) == ids_.end()) return;
    std::vector<std::uint32_t> order(ids_.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](auto a, auto b) { return ids_[a] < ids_[b]; });
    Frame sorted{.cell = frame_.cell};
    sorted.types.reserve(order.size());
    sorted.positions.reserve(order.size());
    std::int64_t last_id = 0;
    for (const std::uint32_t atom : order) {
      if (ids_[atom] == last_id) fail("two atoms have the ID {}", last_id);
      last_id = ids_[atom];
      sorted.types.push_back(frame_.types[atom]);
      sorted.positions.push_back(frame_.positions[atom]);
    }
    frame_ = std::move(sorted);
  }

  // With only some names, matching by name would be incomplete and by number could go against them.
  std::vector<std::string> type_map() const {
    const auto is_named = [&](int type) { return !elements_[type].empty(); };
    const std::vector<int>& types = frame_.types;
    if (std::none_of(types.begin(), types.end(), is_named)) return {};
    const auto unnamed = std::find_if_not(types.begin(), types.end(), is_named);
    if (unnamed != types.end()) {
      fail(
          "type {} has no element though others have; end its line in Masses with one, as in \"# "
          "O\"",
          *unnamed + 1);
    }
    std::vector<std::string> names(elements_.begin(), elements_.end());
    for (std::size_t type = 0; type < names.size(); ++type) {
      if (names[type].empty()) names[type] = fmt::format("type_{}", type + 1);
    }
    return names;
  }

  LineReader& lines_;
  Words words_;
  std::string_view comment_;

  std::size_t atoms_ = 0;
  std::vector<std::string_view> elements_;  // Of each type, and empty if unknown.
  std::map<std::string_view, int> labels_;
  std::vector<std::int64_t> ids_;
  Frame frame_;
};

}  // namespace

System parse_lammps_data(std::string_view text) {
  LineReader lines(text);
  DataReader reader(lines);
  with_line_number(lines, [&] { reader.read(); });
  return reader.finish();
}

}  // namespace dpsinter
