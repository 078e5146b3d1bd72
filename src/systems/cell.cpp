#include "systems/cell.h"

#include <algorithm>

#include "core/error.h"
#include "systems/frame.h"

namespace dpsinter {

Mat3 completed_basis(const Cell& cell) {
  const Mat3& vectors = cell.vectors;
  const std::array<bool, 3>& periodic = cell.periodic;
  Mat3 basis = vectors;
  std::array<Vec3, 3> spanned{};  // Orthonormal, and zero until known.
  const auto remainder = [&](Vec3 v) {
    for (const Vec3& unit : spanned) v = add(v, unit, -dot(v, unit));
    return v;
  };
  for (int axis = 0; axis < 3; ++axis) {
    if (!periodic[axis]) continue;
    const Vec3 normal = remainder(vectors[axis]);
    if (norm(normal) > 0) spanned[axis] = scaled(normal, 1 / norm(normal));
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (periodic[axis]) continue;
    const Vec3 normal = std::max({remainder({1, 0, 0}), remainder({0, 1, 0}), remainder({0, 0, 1})},
                                 [](const Vec3& a, const Vec3& b) { return norm(a) < norm(b); });
    basis[axis] = spanned[axis] = scaled(normal, 1 / norm(normal));
  }
  return basis;
}

Mat3 reciprocal(const Mat3& rows) {
  const double k = 1 / determinant(rows);
  return {scaled(cross(rows[1], rows[2]), k), scaled(cross(rows[2], rows[0]), k),
          scaled(cross(rows[0], rows[1]), k)};
}

void validate(const Cell& cell) {
  for (int axis = 0; axis < 3; ++axis) {
    if (cell.periodic[axis] && !(norm(cell.vectors[axis]) <= system_limits::coordinate)) {
      fail("cell vector {} is not finite, or is longer than {:g} Å", "abc"[axis],
           system_limits::coordinate);
    }
  }
  const Mat3 basis = completed_basis(cell);
  const double box = norm(basis[0]) * norm(basis[1]) * norm(basis[2]);
  if (!(std::abs(determinant(basis)) > std::max(1e-10 * box, 1e-18))) {
    fail("the cell is singular: its periodic vectors are zero or not independent");
  }
}

Mat3 reduced_basis(const Cell& cell) {
  Mat3 basis = cell.vectors;
  const auto replace_if_shorter = [](Vec3& vector, const Vec3& other) {
    const bool shorter = dot(other, other) < 0.999 * dot(vector, vector);
    if (shorter) vector = other;
    return shorter;
  };
  // Greedy reduction. Stopping early would cost only time, because every step keeps the lattice.
  bool changed = true;
  for (int round = 0; changed && round < 1000; ++round) {
    changed = false;
    for (int i = 0; i < 3; ++i) {
      const int j = (i + 1) % 3;
      const int k = (i + 2) % 3;
      if (!cell.periodic[i]) continue;
      const Vec3 b = cell.periodic[j] ? basis[j] : Vec3{};
      const Vec3 c = cell.periodic[k] ? basis[k] : Vec3{};
      for (const Vec3& step : {b, c, add(b, c), add(b, c, -1)}) {
        if (dot(step, step) == 0) continue;
        const double count = std::round(dot(basis[i], step) / dot(step, step));
        changed |= replace_if_shorter(basis[i], add(basis[i], step, -count));
      }
    }
  }
  return completed_basis({basis, cell.periodic});
}

}  // namespace dpsinter
