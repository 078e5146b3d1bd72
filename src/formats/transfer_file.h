// The `transfer` command's work, from files to the bytes of a file.
#pragma once

#include <filesystem>

#include "formats/conversion.h"

namespace dpsinter {

// Gives `raw` with the parameters of `old`: as .dps or .dp if `output` ends so, and otherwise as a
// graph if `raw` is one. Nothing is written.
Conversion transfer_file(const std::filesystem::path& old, const std::filesystem::path& raw,
                         std::filesystem::path output);

}  // namespace dpsinter
