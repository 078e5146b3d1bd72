// Reading JSON from a file that nobody has vouched for.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "core/error.h"

namespace dpsinter::dps {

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
      fail("the header is nested past the limit of {} levels", max_json_depth);
    }
  }
  return Json::parse(text);
}

// Json::get would also take -1 and 1e300.
inline std::size_t to_count(const Json& value) {
  if (!value.is_number_unsigned())
    fail("the header has a {} where a count belongs", value.type_name());
  return value.get<std::size_t>();
}

inline const Json::array_t& to_list(const Json& value) {
  return value.get_ref<const Json::array_t&>();
}

// Text that is not UTF-8, which only an old graph's hints can hold, is mended.
inline std::string to_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace dpsinter::dps
