// The closest pair of atoms and the largest numbers of neighbours in a set of frames.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

// The closest pair is looked for within this distance, in Å, or within the cutoff if that is
// longer. It is the most that DeePMD-kit reports.
inline constexpr double closest_pair_reach = 10;

struct NeighborStat {
  std::optional<double> min_distance;  // Empty while no pair has been within reach.
  // The most neighbours that any atom has inside the cutoff. The caller sizes it: one count for
  // each type of neighbour, or one in all for `mixed_type`.
  std::vector<std::size_t> max_neighbors;
};

// `frame` must be valid. Virtual atoms are left out. Fails if two atoms are at one point.
void add_frame(NeighborStat& stat, const Frame& frame, double rcut, bool mixed_type, int threads);

}  // namespace dpsinter
