// Reading JSON from a file that nobody has vouched for.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "core/error.h"
#include "core/text.h"

namespace dpsinter::formats {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 32;

// Throws Json::exception on bad syntax.
inline Json parse_json(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == ']' || c == '}') {
      if (--depth < 0) break;
    } else if ((c == '[' || c == '{') && ++depth > max_json_depth) {
      fail("its JSON is nested past the limit of {} levels", max_json_depth);
    }
  }
  return Json::parse(text);
}

// Json::get would also take -1 and 1e300.
inline std::size_t to_count(const Json& value) {
  if (!value.is_number_unsigned()) fail("it has a {} where a count belongs", value.type_name());
  return value.get<std::size_t>();
}

inline const Json::array_t& to_list(const Json& value) {
  return value.get_ref<const Json::array_t&>();
}

// Text that is not UTF-8, which only an old graph's hints can hold, is mended.
inline std::string to_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// For a key of a map in another format. One that holds a list would double in length with each
// level.
inline std::string to_key(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_structured() ? "(a compound key)" : to_text(value);
}

// Runs `read`, and turns a missing key or a value of the wrong kind into an Error.
template <typename Read>
auto with_json_errors(std::string_view part, Read read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail("the file is corrupt: {} gives {}", part, quote(cause.substr(cause.find(' ') + 1)));
  }
}

}  // namespace dpsinter::formats
