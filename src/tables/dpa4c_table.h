// The table of the radial net of DPA-4C, which all pairs of types share.
#pragma once

#include "model/block.h"
#include "tables/chebyshev.h"

namespace dpsinter {

// Returns the block's own table if it has one, and otherwise one that is as exact as the precision.
std::vector<ChebyshevPiece> dpa4c_profiles(const Block& block, DType precision);

// Gives the block a table of its own. `tolerance` is as for fit_chebyshev().
void tabulate_dpa4c(Block& block, double tolerance, DType precision);

}  // namespace dpsinter
