// Telling the text formats of structures apart by their content.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

// The bytes at the start of a file that decide its format.
inline constexpr std::size_t format_probe_bytes = 1 << 16;

using StructureParser = System (*)(TextLines& lines, Reading& reading);

// The parser for a file that begins with `start`. Fails if there is none.
StructureParser parser_for(std::string_view start);
// The same, but null for a file that may be in a format of another program.
StructureParser find_parser(std::string_view start);

// Says, for a message, what a file is that has no parser.
std::string describe_unknown_format(std::string_view start);

}  // namespace dpsinter
