// One object of the input file. Every key must be asked for, and finish() refuses the rest.
#pragma once

#include <filesystem>
#include <optional>
#include <set>

#include "formats/json.h"

namespace dpsinter::train {

using formats::Json;

inline constexpr std::size_t max_input_bytes = std::size_t{16} << 20;

// The text of a file that a person wrote.
Json parse_input(std::string_view text, bool yaml);
bool named_as_yaml(const std::filesystem::path& path);

class Section {
 public:
  // A key, and then its aliases.
  using Key = std::vector<std::string>;
  struct Range {
    double least;
    double most;
  };

  // What is read, or its default, is copied into `resolved`. It refers to both.
  Section(const Json& given, Json& resolved, std::string path);

  const std::string& path() const { return path_; }
  [[noreturn]] void refuse(const std::string& key, std::string_view why) const;

  // A null value counts as none. With no fallback, the key is required.
  bool has(const Key& key);
  const Json& value(const Key& key, const Json& fallback = {});
  bool flag(const Key& key, bool fallback);
  double number(const Key& key, Range range, const Json& fallback = {});
  // Only here does a null stand for a number's default.
  double number_or(const Key& key, Range range, double fallback);
  std::size_t count(const Key& key, Range range, const Json& fallback = {});
  std::vector<std::size_t> counts(const Key& key, Range range, const Json& fallback = {});
  std::vector<double> numbers(const Key& key, Range range);
  std::string text(const Key& key, const Json& fallback = {});
  std::string choice(const Key& key, const std::vector<std::string>& choices,
                     const Json& fallback = {});
  // An absent one is empty.
  Section section(const Key& key);
  std::vector<Section> sections(const Key& key);

  // Parts of a value that was read under `key`.
  double to_number(const std::string& key, const Json& item, Range range) const;
  std::size_t to_count(const std::string& key, const Json& item, Range range) const;
  const Json::array_t& to_list(const std::string& key, const Json& item) const;

  // Keys that cannot change the result.
  void ignore(const std::vector<std::string>& keys);
  // A key that is not supported, but for a value that does nothing.
  void only(const std::string& key, const Json& harmless = {});

  void finish() const;

 private:
  std::string path_of(const std::string& key) const;
  const Json* find(const Key& key);

  const Json* given_;
  Json* resolved_;
  std::string path_;
  std::set<std::string> known_;
};

}  // namespace dpsinter::train
