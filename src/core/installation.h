// Where the parts of dpsinter are: in a build folder, under a prefix, or in a Python package.
#pragma once

#include <filesystem>
#include <optional>

namespace dpsinter {

// The folder whose bin and lib hold this program's environment, such as a Python's virtual one.
std::filesystem::path installation_prefix();

// `name` is relative to the folder of dpsinter's libraries.
std::optional<std::filesystem::path> find_installed(const std::filesystem::path& name);

}  // namespace dpsinter
