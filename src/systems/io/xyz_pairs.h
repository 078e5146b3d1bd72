// The syntax of the second line of an XYZ frame: key=value pairs, or else free text.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "systems/io/fields.h"

namespace dpsinter {

// The pairs of a line, with keys in lower case.
class XyzPairs {
 public:
  explicit XyzPairs(std::string_view line);

  // Finds nothing in free text. Fails if the key has two values.
  std::optional<std::string_view> find(const std::string& key) const;
  // These include what looks like a pair in free text.
  const std::multimap<std::string, std::string_view>& all() const { return pairs_; }
  bool is_free_text() const { return free_text_; }

 private:
  // Takes a run of text in quotes or brackets, or else up to one of `stops`.
  std::string_view token(std::string_view stops);

  static constexpr std::size_t npos = std::string_view::npos;
  std::string_view rest_;
  bool unpaired_ = false;
  bool free_text_ = false;
  std::multimap<std::string, std::string_view> pairs_;
};

std::optional<bool> xyz_flag(std::string_view word);
Words xyz_items(std::string_view value);  // The items of a list, in any of its notations.
std::vector<double> xyz_numbers(std::string_view value, std::string_view key, bool finite);

}  // namespace dpsinter
