// Giving a descriptor block fewer channels and axes, and the fitting nets the inputs that result.
#pragma once

#include "compress/linear.h"
#include "model/model.h"

namespace dpsinter {

// Where a block's channels enter the fitting nets.
struct BlockInputs {
  BlockInputs(const Model& model, std::size_t block);

  std::size_t row(std::size_t channel, std::size_t axis) const {
    return first + channel * stride() + axis;
  }
  std::size_t stride() const { return std::max<std::size_t>(axes, 1); }
  std::size_t end() const { return row(channels, 0); }

  std::size_t first = 0;
  std::size_t channels;
  std::size_t axes;  // Zero where the descriptor is T itself.
};

// Attention needs every channel, and a first layer with a skip needs every input.
bool can_reduce(const Model& model, std::size_t block);

// Replaces T by T · encode, with one basis for each type of centre, or one for all. Products of two
// channels that are not among the first `axes` are dropped, and so are the block's tables.
void rebase(Model& model, std::size_t block, const std::vector<linear::Basis>& bases,
            std::size_t axes);

// Keeps these channels with their weights as they are. The first `axes` of them must be axes now.
void keep_channels(Model& model, std::size_t block, const linear::Indices& kept, std::size_t axes);

// D[m, a] = D[a, m] for two axes. Each pair is such a row of the first layer, and its twin.
std::vector<std::array<std::size_t, 2>> twin_rows(const Model& model);
// Adds each such row to its twin and zeroes it, as the engine must to use the two as one.
void merge_twins(Array& entry, const std::vector<std::array<std::size_t, 2>>& twins);

}  // namespace dpsinter
