// The bins of one frame's neighbour search on the device.
#pragma once

#include "engine/cuda/kernels/search.h"
#include "systems/frame.h"

namespace dpsinter::cuda {

// It has about as many bins as the frame has atoms, at most. Fails as NeighborGrid does on a cell
// that is too small.
Box make_box(const Frame& frame, double rcut);

}  // namespace dpsinter::cuda
