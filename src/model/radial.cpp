#include "model/radial.h"

#include <algorithm>

namespace dpsinter {
namespace {

Dual quintic_switch(const Block& block, double r) {
  if (r >= block.rcut) return {0, 0};
  if (r <= block.rcut_smth) return {1, 0};
  // In u = 1 - v the polynomial has no cancellation near the cutoff.
  const double u = std::max(1 - (r - block.rcut_smth) / block.switch_width, 0.0);
  return {u * u * u * (10 - 15 * u + 6 * u * u),
          -30 * u * u * (1 - u) * (1 - u) / block.switch_width};
}

}  // namespace

Dual switched_inverse(const Block& block, double r) {
  const Dual fade = quintic_switch(block, r);
  const double shifted = r + block.protection;
  const double s = fade.value / shifted;
  return {s, (fade.slope - s) / shifted};
}

Dual damping_weight(const Block& block, double r) {
  if (block.damping == Damping::none) return {1, 0};
  if (block.damping == Damping::quintic) return quintic_switch(block, r);
  const Dual s = switched_inverse(block, r);
  const double u = std::max(1 - block.damping_length * s.value, 0.0);
  return {1 - u * u * u, 3 * u * u * block.damping_length * s.slope};
}

Dual table_variable(const Block& block, double r) {
  if (!tabulated_by_depth(block)) return switched_inverse(block, r);
  return r < block.rcut ? Dual{block.rcut - r, -1} : Dual{0, 0};
}

}  // namespace dpsinter
