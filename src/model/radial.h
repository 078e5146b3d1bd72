// A block's scalar functions of the distance r, each with its derivative, in plain float64.
#pragma once

#include "model/block.h"

namespace dpsinter {

// s
Dual switched_inverse(const Block& block, double r);
// w
Dual damping_weight(const Block& block, double r);

// Tables are in s, unless w multiplies the embedding. That is no smooth function of s, so they are
// then in the depth rcut - r.
inline bool tabulated_by_depth(const Block& block) {
  return block.damping != Damping::none && block.types.mode == TypeMode::strip;
}
// z: s, or the depth.
Dual table_variable(const Block& block, double r);

// The distance at which `falling`, a function of it, reaches `value`.
template <typename Falling>
double distance_where(const Block& block, double value, Falling falling) {
  double near = 0;
  double far = block.rcut;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = (near + far) / 2;
    (falling(middle) < value ? far : near) = middle;
  }
  return far;
}

}  // namespace dpsinter
