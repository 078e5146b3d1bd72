#include "systems/io/lammps_dump.h"

#include <array>
#include <optional>

#include "systems/io/elements.h"
#include "systems/io/fields.h"
#include "systems/io/lammps_atoms.h"
#include "systems/io/units.h"

namespace dpsinter {
namespace {

struct DumpBox {
  Cell cell;
  Vec3 origin{};
};

// `words` follow "ITEM: BOX BOUNDS". An old dump has no flags, and is periodic.
std::array<bool, 3> periodic_axes(std::span<const std::string_view> words) {
  if (words.empty()) return {true, true, true};
  const auto is_flag = [](std::string_view word) {
    return word == "pp" || (word.size() == 2 && word.find_first_not_of("fsm") == word.npos);
  };
  if (words.size() != 3 || !std::ranges::all_of(words, is_flag)) {
    fail("the boundaries are not three flags such as \"pp pp ff\"");
  }
  return {words[0] == "pp", words[1] == "pp", words[2] == "pp"};
}

DumpBox read_dump_box(TextLines& lines, std::span<const std::string_view> words, double length) {
  const bool tilted = words.size() >= 3 && words[0] == "xy" && words[1] == "xz" && words[2] == "yz";
  const bool general = words.size() >= 2 && words[0] == "abc" && words[1] == "origin";
  const std::size_t keywords = tilted ? 3 : general ? 2 : 0;
  DumpBox box{.cell = {.periodic = periodic_axes(words.subspan(keywords))}};

  const std::size_t width = general ? 4 : tilted ? 3 : 2;
  std::array<std::array<double, 4>, 3> rows{};
  for (auto& row : rows) {
    const Words values = split_words(required_line(lines, "the end of the box"));
    if (values.size() != width) fail("there are {} values, expected {}", values.size(), width);
    for (std::size_t k = 0; k < width; ++k) {
      row[k] = length * finite_number(values[k], "a value of the box");
    }
  }

  Mat3& vectors = box.cell.vectors;
  if (general) {
    for (int axis = 0; axis < 3; ++axis) {
      vectors[axis] = {rows[axis][0], rows[axis][1], rows[axis][2]};
      box.origin[axis] = rows[axis][3];
    }
  } else {
    // The bounds are those of the upright box around the tilted one.
    const double xy = vectors[1][0] = rows[0][2];
    const double xz = vectors[2][0] = rows[1][2];
    const double yz = vectors[2][1] = rows[2][2];
    const Vec3 below = {std::min(xy, 0.0) + std::min(xz, 0.0), std::min(yz, 0.0), 0};
    const Vec3 overhang = {std::abs(xy) + std::abs(xz), std::abs(yz), 0};
    for (int axis = 0; axis < 3; ++axis) {
      box.origin[axis] = rows[axis][0] - below[axis];
      vectors[axis][axis] = rows[axis][1] - rows[axis][0] - overhang[axis];
      if (vectors[axis][axis] <= 0 && box.cell.periodic[axis]) {
        fail("the box has no length along {}", "xyz"[axis]);
      }
    }
  }
  validate(box.cell);
  return box;
}

// The places of the columns that "ITEM: ATOMS" names.
struct DumpColumns {
  using Place = std::optional<std::size_t>;

  explicit DumpColumns(std::span<const std::string_view> names) : count(names.size()) {
    const auto find = [&](std::string_view name) {
      const auto found = std::ranges::find(names, name);
      return found == names.end() ? Place() : Place(found - names.begin());
    };
    id = find("id");
    type = find("type");
    element = find("element");
    label = find("typelabel");
    if (!type && !element && !label) fail("the columns have neither type nor element");

    // Cartesian columns come first, and wrapped ones before unwrapped, as they keep more digits.
    const auto find_positions = [&](std::string_view kind) {
      for (int axis = 0; axis < 3; ++axis) {
        const std::string name = fmt::format("{}{}", "xyz"[axis], kind);
        const Place wrapped = find(name);
        const Place place = wrapped ? wrapped : find(name + 'u');
        if (!place) return false;
        position[axis] = *place;
        image[axis] = wrapped ? find(fmt::format("i{}", "xyz"[axis])) : Place();
      }
      return true;
    };
    fractional = !find_positions("");
    if (fractional && !find_positions("s")) {
      fail("the columns have no positions: expected x y z, xu yu zu, xs ys zs or xsu ysu zsu");
    }

    const std::array<Place, 3> found = {find("fx"), find("fy"), find("fz")};
    for (const Place& place : found) {
      if (place) force.push_back(*place);
    }
  }

  std::size_t count;
  Place id, type, element, label;
  std::array<std::size_t, 3> position{};
  std::array<Place, 3> image;
  bool fractional = false;
  std::vector<std::size_t> force;
};

// The types of a dump, which gives each atom a number, a name or both.
class DumpTypes {
 public:
  int type_of(const Words& words, const DumpColumns& columns) {
    std::string_view number = columns.type ? words[*columns.type] : "";
    std::string_view name = columns.label ? words[*columns.label] : "";
    // With "dump_modify types labels" the column of types holds names.
    if (!number.empty() && !starts_as_number(number)) name = std::exchange(number, "");
    if (columns.element) name = words[*columns.element];
    if (starts_as_number(name)) fail("the element is {}, expected a name", quote(name));

    const std::pair given(!number.empty(), !name.empty());
    if (given_.value_or(given) != given) fail("the atoms do not all give their types in one way");
    given_ = given;
    if (number.empty()) return names_.type_of(name);

    const std::size_t type = integer_within(number, 1, system_limits::types, "the atom type") - 1;
    if (!name.empty()) {
      elements_.resize(std::max(elements_.size(), type + 1));
      if (elements_[type].empty()) elements_[type] = name;
      if (elements_[type] != name) {
        fail("type {} is named both {} and {}", type + 1, quote(elements_[type]), quote(name));
      }
    }
    return static_cast<int>(type);
  }

  void name(System& system) const {
    const auto carbons = std::ranges::count(elements_, "C");
    if (carbons > 1 && carbons + std::ranges::count(elements_, "") == std::ssize(elements_)) {
      fail(
          "all its types have the element C, which LAMMPS writes unless \"dump_modify element\" "
          "names them; in the lines \"ITEM: ATOMS\", rename the column element to match types by "
          "number, or the column type if every atom is carbon");
    }
    system.numbered = !given_ || given_->first;
    system.type_map = system.numbered ? with_placeholders(elements_) : names_.names();
  }

 private:
  std::optional<std::pair<bool, bool>> given_;  // Whether atoms have a number, and a name.
  std::vector<std::string> elements_;           // The name of each number.
  TypeMapBuilder names_;                        // The names of atoms that have no number.
};

class DumpReader {
 public:
  DumpReader(TextLines& lines, Reading& reading) : lines_(lines), reading_(reading) {}

  void read() {
    while (const auto line = lines_.next()) {
      if (line->empty()) continue;
      const Words words = split_words(*line);
      if (words[0] != "ITEM:" || words.size() < 2) {
        fail("found {}, expected \"ITEM:\"; a frame may have more atoms than it counts",
             quote(*line));
      }
      if (reading_.finished()) return;
      if (!read_item(std::span(words).subspan(1))) {
        fail("{} is not an item of a dump of atoms", quote(*line));
      }
      lines_.forget();
    }
    if (within_frame_ || reading_.seen() == 0) fail("the file ends before the atoms of a frame");
  }

  System finish() {
    types_.name(system_);
    return std::move(system_);
  }

 private:
  bool read_item(std::span<const std::string_view> words) {
    within_frame_ = words[0] != "ATOMS";
    if (words[0] == "ATOMS") {
      read_atoms(DumpColumns(words.subspan(1)));
    } else if (words[0] == "TIMESTEP" || words[0] == "TIME") {
      required_line(lines_, "the time");
    } else if (words[0] == "UNITS") {
      units_ = lammps_units(required_line(lines_, "the units"));
      has_units_ = true;
    } else if (words[0] == "NUMBER" && words.back() == "ATOMS") {
      atoms_ = integer_within(required_line(lines_, "the number of atoms"), 1, system_limits::atoms,
                              "the number of atoms");
    } else if (words[0] == "BOX" && words.size() > 1) {
      box_ = read_dump_box(lines_, words.subspan(2), units_.length);
    } else {
      return false;
    }
    return true;
  }

  void read_atoms(const DumpColumns& columns) {
    if (atoms_ == 0 || !box_) fail("the atoms come before their number or their box");
    const DumpBox box = *box_;
    if (reading_.takes_next()) {
      system_.frames.push_back(read_dump_frame(columns, box));
    } else {
      skip_atoms(lines_, atoms_);
    }
    atoms_ = 0;
    box_.reset();
  }

  Frame read_dump_frame(const DumpColumns& columns, const DumpBox& box) {
    const bool has_forces = columns.force.size() == 3;
    if (has_forces && !has_units_) {
      reading_.warn(
          "it names no units, so its forces are read as those of \"units metal\", in eV/Å; "
          "\"dump_modify units yes\" records the units");
    } else if (!has_forces && !columns.force.empty()) {
      reading_.warn("its forces are not read, because it lacks one of fx, fy and fz");
    }
    Frame frame{.cell = box.cell};
    const std::size_t room = lines_that_fit(lines_, atoms_, columns.count);
    frame.types.reserve(room);
    frame.positions.reserve(room);
    if (has_forces) frame.labels.forces.reserve(3 * room);
    std::vector<std::int64_t> ids;
    Words words;
    for (std::size_t done = 0; done < atoms_; ++done) {
      split_words_into(atom_line(lines_, done, atoms_), words);
      if (words.size() != columns.count || words[0] == "ITEM:") {
        fail("there are {} columns, expected {} for atom {} of {}", words.size(), columns.count,
             done + 1, atoms_);
      }
      if (columns.id) ids.push_back(atom_id(words[*columns.id]));
      frame.types.push_back(types_.type_of(words, columns));
      frame.positions.push_back(position_of(words, columns, box));
      if (!has_forces) continue;
      for (const std::size_t place : columns.force) {
        frame.labels.forces.push_back(units_.force * any_number(words[place], "a force"));
      }
    }
    sort_by_id(ids, frame);
    return frame;
  }

  Vec3 position_of(const Words& words, const DumpColumns& columns, const DumpBox& box) const {
    Vec3 given{};
    Vec3 images{};
    for (int axis = 0; axis < 3; ++axis) {
      given[axis] = finite_number(words[columns.position[axis]], "a coordinate");
      const DumpColumns::Place image = columns.image[axis];
      if (image && box.cell.periodic[axis]) images[axis] = image_flag(words[*image]);
    }
    const Vec3 wrapped = columns.fractional ? add(box.origin, combine(box.cell.vectors, given))
                                            : scaled(given, units_.length);
    return checked_position(add(wrapped, combine(box.cell.vectors, images)));
  }

  TextLines& lines_;
  Reading& reading_;
  System system_;
  DumpTypes types_;
  LammpsUnits units_;  // Only the first frame of a run names them.
  bool has_units_ = false;

  // These describe the frame whose atoms come next.
  bool within_frame_ = false;
  std::size_t atoms_ = 0;
  std::optional<DumpBox> box_;
};

}  // namespace

System parse_lammps_dump(TextLines& lines, Reading& reading) {
  DumpReader reader(lines, reading);
  with_line_number(lines, [&] { reader.read(); });
  return reader.finish();
}

}  // namespace dpsinter
