// What the algorithms that store weights in fewer bits share.
#pragma once

#include <functional>

#include "model/model.h"

namespace dpsinter {

// A matrix of a hidden fitting layer. The rest are too small to matter, or too sensitive.
struct HiddenMatrix {
  std::size_t net;
  std::size_t layer;
  std::string name;
  Array& array;
  // For merge_twins(). Empty for all but the matrix that the descriptor meets.
  std::vector<std::array<std::size_t, 2>> twins;
};

// A factor comes before its weight.
void for_each_hidden_matrix(Model& model, const std::function<void(const HiddenMatrix&)>& visit);

// How weights become integers, which are stored as int8 whatever the number of bits.
struct Quantizer {
  std::size_t bits = 8;
  bool per_channel = true;
  bool symmetric = true;
  bool narrow_range = true;  // Whether the most negative code is left unused.

  int most() const { return (1 << (bits - 1)) - 1; }
  int least() const { return -most() - (narrow_range ? 0 : 1); }

  // The finest that spans the values. Values rounded to it give the same grid again.
  Grid grid_for(const Array& matrix) const;
  double code(const Grid& grid, std::size_t index, double value) const;
  double round(const Grid& grid, std::size_t index, double value) const {
    return grid.value(index, code(grid, index, value));
  }
  // Makes it int8.
  void store(Array& matrix, const Grid& grid) const;
};

}  // namespace dpsinter
