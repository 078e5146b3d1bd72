// The `transfer` command's work, from files to a file.
#pragma once

#include <filesystem>

namespace dpsinter {

// Writes `raw` with the parameters of `old`: as .dps or .dp if `output` ends so, and otherwise as a
// graph if `raw` is one. Returns the output's name.
std::filesystem::path transfer_file(const std::filesystem::path& old,
                                    const std::filesystem::path& raw, std::filesystem::path output);

}  // namespace dpsinter
