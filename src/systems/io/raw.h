// The text files of DeePMD-kit's data folders. Blank lines and comments after # are skipped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/array.h"
#include "systems/io/stored_array.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

// Numbers in rows of one length, with the shape [rows, columns].
Array parse_raw_table(std::string_view text);

// The same table in a file. Errors name the file.
StoredArray open_raw_table(const std::string& path);

// Every word, however they are spread over lines.
std::vector<std::string> parse_raw_names(std::string_view text);

}  // namespace dpsinter
