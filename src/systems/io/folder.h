// Systems that are folders: deepmd/npy, deepmd/npy/mixed and deepmd/raw.
#pragma once

#include <string>
#include <vector>

#include "systems/frame.h"
#include "systems/io/reading.h"

namespace dpsinter {

// The folders at and under `root` that hold a type.raw, sorted. As in DeePMD-kit, a link may be a
// system, but the search does not go on through it. A system with several names is listed once.
std::vector<std::string> find_folder_systems(const std::string& root);

System read_folder_system(const std::string& folder, Reading& reading);

}  // namespace dpsinter
