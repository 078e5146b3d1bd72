// Finding and reading systems in every supported format. Errors name the file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

// The systems at `path`, sorted, as names for read_system(). A folder or an HDF5 file is searched
// recursively. Fails if there are none.
std::vector<std::string> find_systems(const std::string& path);

// A deepmd/npy, raw or npy/mixed folder, "file.hdf5#/group", or a file in one of the formats of
// docs/systems.md. It has at least one frame, and every frame is valid, but its labels need not be
// finite. An HDF5 file needs no group if it holds one system.
System read_system(const std::string& name);

// The names in a text file with one system on each line. Blank lines and lines that start with #
// are skipped. Relative names start from the working directory. Fails if there are none.
std::vector<std::string> read_system_list(const std::string& path);

// Fails if writing `output` would destroy `input`, which is a file or a system.
void protect(const std::filesystem::path& input, const std::filesystem::path& output);

}  // namespace dpsinter
