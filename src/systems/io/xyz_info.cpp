#include "systems/io/xyz_info.h"

#include <map>
#include <set>

#include "systems/io/fields.h"

namespace dpsinter {
namespace {

constexpr std::int64_t max_property_width = 100'000;

std::optional<bool> flag_of(std::string_view word) {
  const std::string flag = lower_case(word);
  if (flag == "t" || flag == "true" || flag == "1") return true;
  if (flag == "f" || flag == "false" || flag == "0") return false;
  return std::nullopt;
}

// The pairs of a line, with keys in lower case.
class Pairs {
 public:
  explicit Pairs(std::string_view line) : rest_(line) {
    bool bare_words = false;
    bool after_pbc = false;
    while (!(rest_ = trim(rest_)).empty()) {
      std::string key = lower_case(token("= \t"));
      if (!trim(rest_).starts_with('=')) {
        if (after_pbc && flag_of(key)) fail("the values of pbc need quotation marks around them");
        bare_words = true;
        continue;
      }
      const bool spaced = rest_.front() != '=';
      rest_ = trim(rest_).substr(1);
      // "a = 1" is one pair, but in "a= b=1" the first value is empty.
      const std::string_view next = trim(rest_).substr(0, trim(rest_).find_first_of(" \t\"'"));
      if (spaced || next.find('=') == std::string_view::npos) rest_ = trim(rest_);
      after_pbc = key == "pbc";
      pairs_.emplace(std::move(key), token(" \t"));
    }
    const std::string lower = lower_case(line);
    bool extended = false;
    for (const std::string key : {"lattice", "properties", "pbc"}) {
      const bool written = lower.find(key + '=') != npos;
      extended |= pairs_.contains(key);
      // A slip of the keyboard can hide a key inside another word or value.
      const auto ends_in_key = [&](const auto& pair) {
        return pair.first == key || pair.first.ends_with('_' + key);
      };
      if (written && std::none_of(pairs_.begin(), pairs_.end(), ends_in_key)) {
        fail("{}= is not a key of its own; check the blanks and quotation marks before it", key);
      }
    }
    if (extended && unpaired_) fail("its quotation marks or brackets do not pair up");
    // Free text such as "energy = -76.4 Hartree" is no label.
    if (!extended && bare_words) pairs_.clear();
  }

  std::optional<std::string_view> find(const std::string& key) const {
    if (pairs_.count(key) > 1) fail("{} is given twice", key);
    const auto found = pairs_.find(key);
    if (found == pairs_.end()) return std::nullopt;
    return found->second;
  }

 private:
  // A run of text in quotes or brackets, or else up to one of `stops`.
  std::string_view token(std::string_view stops) {
    const std::size_t kind = rest_.empty() ? npos : std::string_view("\"'{[").find(rest_.front());
    if (kind == npos) {
      const std::string_view word = rest_.substr(0, rest_.find_first_of(stops));
      rest_.remove_prefix(word.size());
      return word;
    }
    const char close = "\"'}]"[kind];
    std::size_t end = 1;
    for (std::size_t depth = 1; end < rest_.size(); ++end) {
      if (rest_[end] == '\\') {
        ++end;
      } else if (rest_[end] == close) {
        if (--depth == 0) break;
      } else if (rest_[end] == rest_.front()) {
        ++depth;
      }
    }
    unpaired_ |= end >= rest_.size();
    const std::string_view inside = rest_.substr(1, end - 1);
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    return inside;
  }

  static constexpr std::size_t npos = std::string_view::npos;
  std::string_view rest_;
  bool unpaired_ = false;
  std::multimap<std::string, std::string_view> pairs_;
};

Words split_at(std::string_view text, std::string_view separators) {
  Words items;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find_first_of(separators));
    if (!item.empty()) items.push_back(item);
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return items;
}

Words items_of(std::string_view value) {
  // ASE marks what it writes as JSON, which includes every Python list.
  if (value.starts_with("_JSON ")) value.remove_prefix(6);
  return split_at(value, " \t,[]");
}

std::vector<double> numbers_of(std::string_view value, std::string_view key) {
  const std::string what = fmt::format("a value of {}", key);
  std::vector<double> numbers;
  for (const std::string_view item : items_of(value)) numbers.push_back(finite_number(item, what));
  return numbers;
}

std::vector<double> numbers_of(std::string_view value, std::string_view key, std::size_t count) {
  std::vector<double> numbers = numbers_of(value, key);
  if (numbers.size() != count) fail("{} has {} values, expected {}", key, numbers.size(), count);
  return numbers;
}

Cell cell_of(const Pairs& pairs) {
  Cell cell;
  const auto lattice = pairs.find("lattice");
  if (lattice) {
    const std::vector<double> numbers = numbers_of(*lattice, "Lattice", 9);
    for (std::size_t k = 0; k < 9; ++k) cell.vectors[k / 3][k % 3] = numbers[k];
    cell.periodic = {true, true, true};
  }
  if (const auto pbc = pairs.find("pbc")) {
    const Words flags = items_of(*pbc);
    if (flags.size() != 1 && flags.size() != 3) fail("pbc has {} values, expected 3", flags.size());
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto flag = flag_of(flags[axis % flags.size()]);
      if (!flag) fail("pbc is {}, expected T or F for each axis", quote(*pbc));
      cell.periodic[axis] = *flag;
    }
    if (!lattice && cell.any_periodic()) fail("pbc has a periodic axis, but there is no Lattice");
  }
  validate(cell);
  return cell;
}

// ASE writes a tensor column by column, and its stress is −virial / volume.
std::vector<double> virial_of(const Pairs& pairs, const Cell& cell) {
  constexpr std::array<std::size_t, 9> from_columns = {0, 3, 6, 1, 4, 7, 2, 5, 8};
  constexpr std::array<std::size_t, 9> from_voigt = {0, 5, 4, 5, 1, 3, 4, 3, 2};
  std::vector<double> numbers;
  double factor = 1;
  const auto given = pairs.find("virial") ? pairs.find("virial") : pairs.find("virials");
  if (given) {
    numbers = numbers_of(*given, "virial", 9);
  } else if (const auto stress = pairs.find("stress")) {
    numbers = numbers_of(*stress, "stress", items_of(*stress).size() == 6 ? 6 : 9);
    factor = -cell.volume();
  }
  if (numbers.empty() || factor == 0) return {};
  std::vector<double> virial;
  for (const std::size_t source : numbers.size() == 6 ? from_voigt : from_columns) {
    virial.push_back(factor * numbers[source]);
    if (!std::isfinite(virial.back())) fail("the stress times the volume is not finite");
  }
  return virial;
}

// `properties` is name:kind:width, over and over.
XyzColumns columns_of(std::string_view properties) {
  const Words parts = split_at(properties, ":");
  if (parts.size() % 3 != 0) {
    fail("Properties is {}, expected name:kind:width for each", quote(properties));
  }
  XyzColumns columns;
  std::set<std::string> seen;
  std::size_t count = 0;
  for (std::size_t part = 0; part < parts.size(); part += 3) {
    std::string name = lower_case(parts[part]);
    if (name == "force") name = "forces";
    const auto width = static_cast<std::size_t>(
        integer_within(parts[part + 2], 1, max_property_width, "a width in Properties"));
    const auto claim = [&](std::size_t expected) {
      if (!seen.insert(name).second) fail("Properties has {} twice", name);
      if (width != expected) fail("{} has {} columns, expected {}", name, width, expected);
      return count;
    };
    if (name == "species") columns.species = claim(1);
    if (parts[part] == "Z") columns.atomic_number = claim(1);
    if (name == "pos") columns.position = claim(3);
    if (name == "forces") columns.force = claim(3);
    if (name == "energies") columns.energy = claim(1);
    if (name == "aparam") {
      columns.aparam = claim(width);
      columns.aparam_count = width;
    }
    count += width;
  }
  if (!seen.contains("pos") || (!columns.species && !columns.atomic_number)) {
    fail("Properties is {}, which lacks species or pos", quote(properties));
  }
  columns.count = count;
  return columns;
}

}  // namespace

XyzColumns parse_xyz_info(std::string_view line, Frame& frame) {
  const Pairs pairs(line);
  frame.cell = cell_of(pairs);
  if (const auto energy = pairs.find("energy")) {
    frame.labels.energy = numbers_of(*energy, "energy", 1).front();
  }
  frame.labels.virial = virial_of(pairs, frame.cell);
  if (const auto fparam = pairs.find("fparam")) frame.fparam = numbers_of(*fparam, "fparam");
  const auto properties = pairs.find("properties");
  return properties ? columns_of(*properties) : XyzColumns{.species = 0, .position = 1};
}

}  // namespace dpsinter
