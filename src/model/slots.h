// The parts of T that no position changes: those of empty slots and of excluded neighbours. Each is
// [4][channel].
#pragma once

#include <vector>

#include "model/block.h"

namespace dpsinter {

// Of one empty slot, of those that a neighbour of this type would take.
std::vector<double> empty_share(const Block& block, std::size_t centre, std::size_t neighbor);

// T of an atom that has no neighbours.
std::vector<double> vacuum_sums(const Block& block, std::size_t centre);

// What one excluded neighbour changes in T by taking a slot. Empty if it takes none.
std::vector<double> exclusion_change(const Block& block, std::size_t centre, std::size_t neighbor);

}  // namespace dpsinter
