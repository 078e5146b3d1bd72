// Telling the text formats of structures apart by their content.
#pragma once

#include <cstddef>
#include <string_view>

#include "systems/frame.h"

namespace dpsinter {

// The bytes at the start of a file that decide its format.
inline constexpr std::size_t format_probe_bytes = 1 << 16;

using StructureParser = System (*)(std::string_view text);

// The parser for a file that begins with `start`. Fails if there is none.
StructureParser parser_for(std::string_view start);

}  // namespace dpsinter
