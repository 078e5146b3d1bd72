#include "systems/io/xyz_info.h"

#include <algorithm>
#include <array>

#include "systems/io/xyz_pairs.h"

namespace dpsinter {
namespace {

constexpr std::int64_t max_property_width = 100'000;

// The spellings of each label in lower case. Where a frame has several, the first counts, as it
// does in dpdata.
using Spellings = std::span<const char* const>;
constexpr std::array energy_keys = {"energy", "free_energy", "ref_energy", "energies"};
constexpr std::array virial_keys = {"virial", "virials", "ref_virial", "ref_virials"};
constexpr std::array stress_keys = {"stress", "stresses", "ref_stress"};
constexpr std::array force_columns = {"forces", "force", "ref_forces", "ref_force"};
constexpr std::array energy_columns = {"energies"};
constexpr std::array stress_columns = {"stresses"};
constexpr std::array species_columns = {"species", "symbols"};
constexpr std::array number_columns = {"Z", "numbers"};
constexpr std::array position_columns = {"pos", "positions"};

bool is_reference(std::string_view spelling) { return spelling.starts_with("ref_"); }

// MACE's data has its labels under REF_, and any plain key beside those is some model's prediction.
std::vector<const char*> in_order(Spellings spellings, bool references_first) {
  std::vector<const char*> ordered(spellings.begin(), spellings.end());
  if (references_first) std::stable_partition(ordered.begin(), ordered.end(), is_reference);
  return ordered;
}

bool sounds_like_label(std::string_view name) {
  const auto holds = [&](std::string_view part) { return name.find(part) != name.npos; };
  return (holds("energ") || holds("force") || holds("virial") || holds("stress")) &&
         !holds("unit") && !holds("weight");
}

// Two forms of one label agree if they differ by no more than their printing can explain.
bool labels_agree(const std::vector<double>& a, const std::vector<double>& b, double tolerance) {
  double largest = 0;
  for (const double value : a) largest = std::max(largest, std::abs(value));
  return std::ranges::equal(
      a, b, [&](double x, double y) { return std::abs(x - y) <= tolerance * largest; });
}

Cell cell_of(const XyzPairs& pairs, double unit) {
  Cell cell;
  const auto lattice = pairs.find("lattice");
  if (lattice) {
    const std::vector<double> numbers = xyz_numbers(*lattice, "Lattice", true);
    if (numbers.size() != 9) fail("Lattice has {} values, expected 9", numbers.size());
    for (std::size_t k = 0; k < 9; ++k) cell.vectors[k / 3][k % 3] = unit * numbers[k];
    cell.periodic = {true, true, true};
  }
  if (const auto pbc = pairs.find("pbc")) {
    const Words flags = xyz_items(*pbc);
    if (flags.size() != 1 && flags.size() != 3) fail("pbc has {} values, expected 3", flags.size());
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto flag = xyz_flag(flags[axis % flags.size()]);
      if (!flag) fail("pbc is {}, expected T or F for each axis", quote(*pbc));
      cell.periodic[axis] = *flag;
    }
    if (!lattice && cell.any_periodic()) fail("pbc has a periodic axis, but there is no Lattice");
  }
  for (const char* key : {"cell", "unit_cell", "box"}) {
    if (!lattice && !pairs.find("pbc") && xyz_items(pairs.find(key).value_or("")).size() >= 3) {
      fail("it gives a {}, but there is no Lattice; give the nine values under that key", key);
    }
  }
  validate(cell);
  return cell;
}

// Reads the labels of a whole frame, and tells of those that it passes over.
class FrameLabels {
 public:
  FrameLabels(const XyzPairs& pairs, const XyzUnits& units, Reading& reading)
      : pairs_(pairs), units_(units), reading_(reading) {}

  void read(Frame& frame, bool references_first) {
    constexpr double energy_tolerance = 1e-12;
    // A stress is often printed with few digits, and so is the cell that scales it.
    constexpr double virial_tolerance = 1e-4;
    Label energy;
    for (const char* key : in_order(energy_keys, references_first)) {
      std::vector<double> values = numbers(key, 1, 1);
      if (!values.empty()) offer(energy, {key, {units_.energy * values[0]}}, energy_tolerance);
    }
    if (!energy.values.empty()) frame.labels.energy = energy.values[0];

    Label virial;
    for (const char* key : in_order(virial_keys, references_first)) {
      offer(virial, {key, xyz_tensor(numbers(key, 9, 9), units_.virial)}, virial_tolerance);
    }
    const double volume = frame.cell.volume();
    for (const char* key : in_order(stress_keys, references_first)) {
      const std::vector<double> stress = numbers(key, 6, 9);
      if (stress.empty()) continue;
      if (volume > 0) {
        offer(virial, {key, xyz_tensor(stress, -volume * units_.of_stress())}, virial_tolerance);
      } else if (virial.values.empty()) {
        reading_.warn(fmt::format("the key {} is not read where the cell has no volume", key));
      }
    }
    frame.labels.virial = std::move(virial.values);
    warn_of_other_keys();
  }

 private:
  struct Label {
    std::string_view key;
    std::vector<double> values;
  };

  // The numbers of `key`, of which there must be one of two counts. There are none if it is absent.
  std::vector<double> numbers(const char* key, std::size_t count, std::size_t other_count) {
    known_.emplace_back(key);
    const std::string_view text = pairs_.find(key).value_or("");
    std::vector<double> values = xyz_numbers(text, key, false);
    if (!values.empty() && values.size() != count && values.size() != other_count) {
      fail("{} has {} values, expected {}", key, values.size(), other_count);
    }
    return values;
  }

  void offer(Label& chosen, Label offered, double tolerance) {
    if (offered.values.empty()) return;
    if (chosen.values.empty()) {
      chosen = std::move(offered);
    } else if (!labels_agree(chosen.values, offered.values, tolerance)) {
      reading_.warn(fmt::format("the keys {} and {} differ, and {} is read", chosen.key,
                                offered.key, chosen.key));
    }
  }

  void warn_of_other_keys() {
    for (const auto& [key, value] : pairs_.all()) {
      if (!sounds_like_label(key) ||
          !starts_as_number(trim(value.substr(value.starts_with('['))))) {
        continue;
      }
      if (pairs_.is_free_text()) {
        reading_.warn(fmt::format(
            "{} is not read from a second line of free text; leave only key=value pairs there",
            quote(key)));
      } else if (std::ranges::find(known_, key) == known_.end()) {
        reading_.warn(
            fmt::format("the key {} is not read; labels have the keys energy, virial and stress, "
                        "so rename it if it is one",
                        quote(key)));
      }
    }
  }

  const XyzPairs& pairs_;
  const XyzUnits& units_;
  Reading& reading_;
  Words known_;
};

// The entries of Properties, which is name:kind:width over and over.
class Properties {
 public:
  explicit Properties(std::string_view text) {
    const Words parts = split_at(text, ":");
    if (parts.size() % 3 != 0) {
      fail("Properties is {}, expected name:kind:width for each", quote(text));
    }
    for (std::size_t part = 0; part < parts.size(); part += 3) {
      const auto width = static_cast<std::size_t>(
          integer_within(parts[part + 2], 1, max_property_width, "a width in Properties"));
      // A column z is a coordinate, and not the atomic number.
      entries_.push_back({parts[part] == "Z" ? "Z" : lower_case(parts[part]), {count_, width}});
      count_ += width;
    }
  }

  std::size_t count() const { return count_; }
  bool has(std::string_view name) const {
    return std::ranges::count(entries_, name, &Entry::name) > 0;
  }

  // The column with the first of `spellings`. Its width must be one of `widths`, if there are any.
  std::optional<XyzColumn> claim(Spellings spellings, std::initializer_list<std::size_t> widths) {
    for (const char* name : spellings) {
      const auto entry = std::ranges::find(entries_, name, &Entry::name);
      if (entry == entries_.end()) continue;
      if (std::ranges::count(entries_, name, &Entry::name) > 1) {
        fail("Properties has {} twice", name);
      }
      if (!std::empty(widths) && std::ranges::count(widths, entry->column.width) == 0) {
        fail("{} has {} columns, expected {}", name, entry->column.width, std::max(widths));
      }
      entry->claimed = true;
      return entry->column;
    }
    return std::nullopt;
  }

  void warn_of_unclaimed(Reading& reading) const {
    for (const Entry& entry : entries_) {
      if (entry.claimed || !sounds_like_label(entry.name)) continue;
      reading.warn(fmt::format(
          "the column {} is not read; labels have the columns forces, energies and stresses, and "
          "stresses need a cell",
          quote(entry.name)));
    }
  }

 private:
  struct Entry {
    std::string name;
    XyzColumn column;
    bool claimed = false;
  };

  std::vector<Entry> entries_;
  std::size_t count_ = 0;
};

// Whether the frame has its energy or its forces only under REF_. It then takes all that it can
// from there, so that its labels are of one calculation.
bool relies_on_references(const XyzPairs& pairs) {
  const auto only_reference = [](Spellings spellings, const auto& has) {
    bool found = false;
    for (const char* spelling : spellings) {
      if (!has(spelling)) continue;
      if (!is_reference(spelling)) return false;
      found = true;
    }
    return found;
  };
  const Properties properties(pairs.find("properties").value_or(""));
  return only_reference(energy_keys,
                        [&](const char* key) { return pairs.find(key).has_value(); }) ||
         only_reference(force_columns, [&](const char* name) { return properties.has(name); });
}

XyzColumns columns_of(std::string_view text, const Cell& cell, bool references_first,
                      Reading& reading) {
  Properties properties(text);
  const auto position = properties.claim(position_columns, {3});
  XyzColumns columns{.species = properties.claim(species_columns, {1}),
                     .atomic_number = properties.claim(number_columns, {1}),
                     .force = properties.claim(in_order(force_columns, references_first), {3}),
                     .energy = properties.claim(energy_columns, {1}),
                     .aparam = properties.claim(std::array{"aparam"}, {}),
                     .count = properties.count()};
  if (!position || (!columns.species && !columns.atomic_number)) {
    fail("Properties is {}, which lacks species or pos", quote(text));
  }
  columns.position = *position;
  if (cell.volume() > 0) columns.stress = properties.claim(stress_columns, {6, 9});
  properties.warn_of_unclaimed(reading);
  return columns;
}

}  // namespace

std::vector<double> xyz_tensor(const std::vector<double>& values, double factor) {
  constexpr std::array<std::size_t, 9> from_columns = {0, 3, 6, 1, 4, 7, 2, 5, 8};
  constexpr std::array<std::size_t, 9> from_voigt = {0, 5, 4, 5, 1, 3, 4, 3, 2};
  std::vector<double> tensor;
  if (values.empty()) return tensor;
  for (const std::size_t source : values.size() == 6 ? from_voigt : from_columns) {
    tensor.push_back(factor * values[source]);
  }
  return tensor;
}

XyzColumns parse_xyz_info(std::string_view line, Frame& frame, Reading& reading) {
  if (line.find("CELL(abcABC)") != line.npos || line.find("CELL(H)") != line.npos) {
    fail(
        "this is i-PI's form of XYZ, whose cell and units are not read; have i-PI write the "
        "format \"ase\"");
  }
  const XyzPairs pairs(line);
  const XyzUnits units = xyz_units(pairs);
  frame.cell = cell_of(pairs, units.length);
  const bool references_first = relies_on_references(pairs);
  FrameLabels(pairs, units, reading).read(frame, references_first);
  if (const auto fparam = pairs.find("fparam")) frame.fparam = xyz_numbers(*fparam, "fparam", true);

  XyzColumns columns{.species = XyzColumn{0, 1}, .position = {1, 3}};
  if (const auto properties = pairs.find("properties")) {
    columns = columns_of(*properties, frame.cell, references_first, reading);
  }
  if (columns.force && pairs.find("timestep") && !pairs.find("force-unit")) {
    reading.warn(
        "LAMMPS records no units in this format, so its forces are read in eV/Å; for other units, "
        "add a key such as force-unit=kcal/mol/angstrom");
  }
  columns.units = units;
  return columns;
}

}  // namespace dpsinter
