#include "systems/io/lammps_data.h"

#include <fmt/ranges.h>

#include <set>

#include "systems/io/elements.h"
#include "systems/io/fields.h"
#include "systems/io/lammps_atoms.h"
#include "systems/io/lammps_styles.h"
#include "systems/io/limits.h"
#include "systems/io/units.h"

namespace dpsinter {
namespace {

// Header lines that count what a potential does not use.
bool is_unused_count(std::string_view keyword) {
  static const std::set<std::string_view> keywords = {
      "bonds",       "angles",         "dihedrals",      "impropers",  "bond types",
      "angle types", "dihedral types", "improper types", "ellipsoids", "lines",
      "triangles",   "bodies",         "crossterms"};
  return keywords.contains(keyword) || keyword.starts_with("extra ");
}

// The size in Å of the file's lengths. write_data ends its title with "units = metal".
double length_unit(std::string_view title) {
  constexpr std::string_view mark = "units = ";
  const std::size_t at = title.find(mark);
  if (at == std::string_view::npos) return 1;
  title.remove_prefix(at + mark.size());
  const std::string_view units = take_word(title);
  for (const std::string_view other : {"lj", "si", "cgs", "electron", "micro", "nano"}) {
    if (units == other) return lammps_units(units).length;
  }
  return 1;
}

class DataReader {
 public:
  explicit DataReader(TextLines& lines) : lines_(lines) {}

  void read() {
    section_.length = length_unit(required_line(lines_, "the title"));
    read_header();
    while (!words_.empty()) {
      const std::string section = joined(0);
      const std::string title = lower_case(section);
      if (title == "atoms") {
        if (!section_.lines.empty()) fail("there are two Atoms sections");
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
    if (section_.lines.empty()) fail("the file ends with no Atoms section");
  }

  System finish() {
    read_atoms_section(section_, frame_);
    System system{.type_map = type_map(), .masses = masses_};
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
    for (Vec3& vector : frame_.cell.vectors) vector = scaled(vector, section_.length);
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
      section_.types = integer_within(words_[0], 1, system_limits::types, "the number of types");
      elements_.resize(section_.types);
    } else {
      const bool bonded = keyword == "bonds" || keyword == "angles" || keyword == "dihedrals" ||
                          keyword == "impropers";
      if (bonded && to_integer(words_[0]) != 0) section_.has_bonds = true;
      return keyword == "abc origin" || is_unused_count(keyword);
    }
    return true;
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
      const int type = section_.type_of(words_[0]);
      if (starts_as_number(words_[1]) || !section_.labels.emplace(words_[1], type).second) {
        fail("the label {} is a number, or is used twice", quote(words_[1]));
      }
      offer_name(type, words_[1]);
    }
  }

  void read_masses() {
    section_.has_masses = true;
    masses_.resize(elements_.size());
    for (std::size_t done = 0; done < elements_.size(); ++done) {
      advance_within("Masses", done, elements_.size());
      const int type = section_.type_of(words_[0]);
      masses_[type] = to_double(words_[1]).value_or(0);
      offer_name(type, comment_);
    }
  }

  // The lines are only kept, because later sections help to settle their columns.
  void read_atoms() {
    section_.comment = comment_;
    section_.lines.reserve(lines_that_fit(lines_, atoms_, min_atom_columns));
    for (std::size_t done = 0; done < atoms_; ++done) {
      advance_within("Atoms", done, atoms_);
      if (done == 0) section_.columns = words_.size();
      if (words_.size() != section_.columns) {
        fail("there are {} columns, but the first atom has {}", words_.size(), section_.columns);
      }
      const std::string_view text(words_.front().begin(), words_.back().end());
      section_.lines.push_back({text, lines_.line_number()});
    }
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
    return with_placeholders({elements_.begin(), elements_.end()});
  }

  TextLines& lines_;
  Words words_;
  std::string_view comment_;

  std::size_t atoms_ = 0;
  std::vector<std::string_view> elements_;  // Of each type, and empty if unknown.
  std::vector<double> masses_;
  AtomsSection section_;
  Frame frame_;
};

}  // namespace

System parse_lammps_data(TextLines& lines, Reading& reading) {
  DataReader reader(lines);
  with_line_number(lines, [&] { reader.read(); });
  System system = reader.finish();
  if (!reading.takes_next()) system.frames.clear();
  return system;
}

}  // namespace dpsinter
