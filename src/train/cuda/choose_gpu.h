// A GPU for each rank.
#pragma once

#include "train/communicator.h"

namespace dpsinter::train {

// This rank's, by its number among those that it sees. Ranks that see the same GPUs take them in
// order. Every rank calls it, and all fail if two would share one.
int choose_gpu(Communicator& ranks);

}  // namespace dpsinter::train
