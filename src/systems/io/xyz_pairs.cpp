#include "systems/io/xyz_pairs.h"

#include "systems/io/units.h"

namespace dpsinter {

XyzPairs::XyzPairs(std::string_view line) : rest_(line) {
  bool bare_words = false;
  std::string last_key;
  std::string stray_unit;
  while (!(rest_ = trim(rest_)).empty()) {
    std::string key = lower_case(token("= \t"));
    if (!trim(rest_).starts_with('=')) {
      if (last_key == "pbc" && xyz_flag(key)) {
        fail("the values of pbc need quotation marks around them");
      }
      if (last_key.find("energy") != npos && unit_size(Dimension::energy, key).value_or(1) != 1) {
        stray_unit = key;
      }
      bare_words = true;
      continue;
    }
    const bool spaced = rest_.front() != '=';
    rest_ = trim(rest_).substr(1);
    // "a = 1" is one pair, but in "a= b=1" the first value is empty.
    const std::string_view next = trim(rest_).substr(0, trim(rest_).find_first_of(" \t\"'"));
    if (spaced || next.find('=') == std::string_view::npos) rest_ = trim(rest_);
    last_key = key;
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
  free_text_ = !extended && bare_words;
  if (!free_text_ && !stray_unit.empty()) {
    fail("a unit follows the energy; write it as energy-unit={}", stray_unit);
  }
}

std::optional<std::string_view> XyzPairs::find(const std::string& key) const {
  if (free_text_) return std::nullopt;
  const auto [first, last] = pairs_.equal_range(key);
  if (first == last) return std::nullopt;
  const std::string_view value = first->second;
  if (std::any_of(first, last, [&](const auto& pair) { return pair.second != value; })) {
    fail("{} is given twice", key);
  }
  return value;
}

std::string_view XyzPairs::token(std::string_view stops) {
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

std::optional<bool> xyz_flag(std::string_view word) {
  const std::string flag = lower_case(word);
  if (flag == "t" || flag == "true" || flag == "1") return true;
  if (flag == "f" || flag == "false" || flag == "0") return false;
  return std::nullopt;
}

Words xyz_items(std::string_view value) {
  // ASE marks what it writes as JSON, which includes every Python list.
  if (value.starts_with("_JSON ")) value.remove_prefix(6);
  return split_at(value, " \t,[]");
}

std::vector<double> xyz_numbers(std::string_view value, std::string_view key, bool finite) {
  const std::string what = fmt::format("a value of {}", key);
  std::vector<double> numbers;
  for (const std::string_view item : xyz_items(value)) {
    numbers.push_back(finite ? finite_number(item, what) : any_number(item, what));
  }
  return numbers;
}

}  // namespace dpsinter
