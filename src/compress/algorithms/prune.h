// What the two ways of pruning share.
#pragma once

#include "compress/algorithms/configured.h"
#include "compress/channels.h"

namespace dpsinter {

// How many to keep. An empty list keeps all.
struct PruneSizes {
  std::vector<std::size_t> neurons, channels, axes;

  // The block's channels and axes.
  std::array<std::size_t, 2> of_block(const Model& model, std::size_t block) const;
};

// Between these fractions of the training steps.
std::unique_ptr<Configured> make_gradual_prune(PruneSizes sizes, double start, double end);

}  // namespace dpsinter
