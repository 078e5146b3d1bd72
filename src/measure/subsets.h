// Counting the frames of several systems, and choosing some of them.
#pragma once

#include <set>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

using Systems = std::vector<System>;

std::size_t count_frames(const Systems& systems);
// Virtual atoms do not count.
std::size_t count_atoms(const Systems& systems);

// The virtual type is not among them.
std::set<int> types_in(const Frame& frame);
// Returns the frame with the most elements, and of those the one nearest to 200 atoms.
const Frame& typical_frame(const Systems& systems);

// Returns evenly spaced frames of about this many atoms, with at least one of each system.
Systems thinned(const Systems& systems, std::size_t atoms);

// Returns all the frames, in a seeded random order.
std::vector<const Frame*> shuffled_frames(const Systems& systems);

}  // namespace dpsinter
