// The parts of an HTML page that loads nothing. Every text that goes in is escaped.
#pragma once

#include "compress/report/tables.h"

namespace dpsinter::html {

inline constexpr const char* grey = "#777";
inline constexpr const char* blue = "#1f6fb2";
inline constexpr const char* orange = "#d95f02";

std::string element(std::string_view tag, std::string_view text);
// Returns a coloured paragraph. `kind` is "passed", "failed" or "warning".
std::string notice(std::string_view kind, std::string_view text);
// The first `headings` rows are headings. A table with none holds long words, which may break.
std::string table_of(const Table& rows, std::size_t headings = 1);
// `body` is HTML.
std::string page(const std::string& body);

}  // namespace dpsinter::html
