#include "engine/pair_geometry.h"

#include <algorithm>

#include "model/radial.h"

namespace dpsinter {

PairGeometry::PairGeometry(const Block& block, const TypePair& types, const Vec3& to_neighbor,
                           double least_norm)
    : offset(to_neighbor),
      r(norm(offset)),
      weight(damping_weight(block, r)),
      variable(table_variable(block, r)) {
  const Dual s = tabulated_by_depth(block) ? switched_inverse(block, r) : variable;
  const double shifted = r + block.protection;
  const double scale = 1 / (shifted * types.vector_std);
  x_slope_ = s.slope / types.scalar_std;
  stretch_ = {s.value * scale, (s.slope - s.value / shifted) * scale};
  const Vec3 v = scaled(offset, stretch_.value);
  row = {(s.value - types.mean) / types.scalar_std, v[0], v[1], v[2]};
  unit_ = stretch_.value * r > least_norm;
  divisor_ = unit_ ? stretch_.value * r : least_norm;
  direction = scaled(v, 1 / divisor_);
}

Vec3 PairGeometry::backward(const Gradient& by) const {
  const Vec3 turn = add(by.direction, direction, unit_ ? -dot(by.direction, direction) : 0);
  const Vec3 by_vector = add({by.row[1], by.row[2], by.row[3]}, turn, 1 / divisor_);
  const double by_r = stretch_.slope * dot(by_vector, offset) + by.row[0] * x_slope_ +
                      by.weight * weight.slope + by.variable * variable.slope;
  return add(scaled(by_vector, stretch_.value), offset, by_r / r);
}

PairGeometry::Gradient PairGeometry::change(const Vec3& moved) const {
  const double r_change = dot(moved, offset) / r;
  const Vec3 v = add(scaled(moved, stretch_.value), offset, stretch_.slope * r_change);
  const Vec3 turn = add(v, direction, unit_ ? -dot(v, direction) : 0);
  return {{x_slope_ * r_change, v[0], v[1], v[2]},
          scaled(turn, 1 / divisor_),
          weight.slope * r_change,
          variable.slope * r_change};
}

}  // namespace dpsinter
