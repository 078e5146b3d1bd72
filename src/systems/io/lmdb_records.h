// The records of an LMDB set, which are MessagePack.
#pragma once

#include <cstdint>
#include <string_view>

#include "systems/stored_system.h"

namespace dpsinter {

struct LmdbMetadata {
  std::size_t frames = 0;
  std::size_t key_digits = 0;
  std::vector<std::string> type_map;
  // These have an entry for each frame, or none if the set does not give them.
  std::vector<std::uint32_t> atoms;
  std::vector<std::uint32_t> sources;
};

LmdbMetadata parse_lmdb_metadata(std::string_view record);

// Appends the frame to `out`, whose system has the set's type map.
void parse_lmdb_frame(std::string_view record, std::span<const ExtraArray> extras,
                      StoredFrames& out);

}  // namespace dpsinter
