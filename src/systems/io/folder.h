// Systems that are folders: deepmd/npy, deepmd/npy/mixed and deepmd/raw.
#pragma once

#include <string>
#include <vector>

#include "systems/io/deepmd.h"

namespace dpsinter {

// The folders at and under `root` that hold a type.raw, sorted. As in DeePMD-kit, a link may be a
// system, but the search does not go on through it. A system with several names is listed once.
std::vector<std::string> find_folder_systems(const std::string& root);

std::unique_ptr<DataStore> open_folder_store(const std::string& folder);

}  // namespace dpsinter
