// DeePMD-kit's LMDB sets, which hold one record for each frame, and frames of any sizes.
#pragma once

#include "systems/io/reading.h"
#include "systems/stored_system.h"

namespace dpsinter {

bool is_lmdb_set(const std::string& path);

// Reads the set as one system.
System read_lmdb_system(const std::string& path, Reading& reading);

// An LMDB group holds the frames of one size, which can share a batch.
struct LmdbGroup {
  std::size_t source;  // This is the number of the system that they came from, or zero.
  std::unique_ptr<StoredSystem> frames;
};

// With `by_source`, frames that came from different systems are in different groups.
std::vector<LmdbGroup> open_lmdb_groups(const std::string& path, bool by_source);

}  // namespace dpsinter
