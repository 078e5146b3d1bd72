// Systems in HDF5 files: deepmd/hdf5, with plain or mixed types. Nothing outside a file is read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "systems/frame.h"
#include "systems/io/reading.h"

namespace dpsinter {

// Whether a file that begins with `start` has HDF5's signature.
bool is_hdf5(std::string_view start);

// The groups at and under `group` that hold a type.raw, sorted, as "file#/group".
std::vector<std::string> find_hdf5_systems(const std::string& file, const std::string& group);

// The system is named "file#/group".
System read_hdf5_system(const std::string& file, const std::string& group, Reading& reading);

}  // namespace dpsinter
