// Systems in HDF5 files: deepmd/hdf5, with plain or mixed types. Nothing outside a file is read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "systems/io/deepmd.h"

namespace dpsinter {

// Whether a file that begins with `start` has HDF5's signature.
bool is_hdf5(std::string_view start);

// The groups at and under `group` that hold a type.raw, sorted, as "file#/group".
std::vector<std::string> find_hdf5_systems(const std::string& file, const std::string& group);

// The store is named "file#/group". It holds the library's lock for as long as it exists.
std::unique_ptr<DataStore> open_hdf5_store(const std::string& file, const std::string& group);

}  // namespace dpsinter
