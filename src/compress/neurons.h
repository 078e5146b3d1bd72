// The neurons of a fitting net that can be removed, and removing them.
#pragma once

#include "compress/linear.h"
#include "model/network.h"

namespace dpsinter {

// Hidden layers that skips tie together, so that they keep or lose a neuron as one. The layers
// `first` + 1 to `last` + 1 read them.
struct Chain {
  std::size_t first;
  std::size_t last;
};

// Those whose width can change: a skip from the descriptor, or one that doubles, fixes it.
std::vector<Chain> chains_of(const Network& network);

// `widths` has one number for all hidden layers, or one for each. At most the present width.
std::size_t width_for(const Network& network, const Chain& chain,
                      const std::vector<std::size_t>& widths);

void keep_neurons(Network& network, const Chain& chain, const linear::Indices& kept);

// factor · weight
linear::Matrix matrix_of(const Layer& layer);
void add_to_bias(Layer& layer, const linear::Matrix& row);

// As for_each_array() names it.
std::string array_name(std::size_t net, std::size_t layer, bool factor);

}  // namespace dpsinter
