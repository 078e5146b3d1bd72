// The simulation cell, and the small amount of vector algebra that goes with it.
#pragma once

#include <array>
#include <cmath>

namespace dpsinter {

using Vec3 = std::array<double, 3>;
using Mat3 = std::array<Vec3, 3>;

inline double dot(const Vec3& a, const Vec3& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double norm(const Vec3& a) { return std::sqrt(dot(a, a)); }
inline Vec3 scaled(const Vec3& a, double k) { return {a[0] * k, a[1] * k, a[2] * k}; }
// a + k·b
inline Vec3 add(const Vec3& a, const Vec3& b, double k = 1) {
  return {a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]};
}
inline Vec3 cross(const Vec3& a, const Vec3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}
inline double determinant(const Mat3& m) { return dot(m[0], cross(m[1], m[2])); }
// Σ_k weights[k] · rows[k]: with a cell's vectors, the position of fractional coordinates.
inline Vec3 combine(const Mat3& rows, const Vec3& weights) {
  return add(add(scaled(rows[0], weights[0]), rows[1], weights[1]), rows[2], weights[2]);
}

// The rows b with dot(b[i], rows[j]) = δ_ij, so dot(b[k], position) is a fractional coordinate.
Mat3 reciprocal(const Mat3& rows);

struct Cell {
  Mat3 vectors{};  // Rows a, b and c, in Å. Those of open axes are not used, and may be zero.
  std::array<bool, 3> periodic{};

  bool any_periodic() const { return periodic[0] || periodic[1] || periodic[2]; }
  double volume() const { return std::abs(determinant(vectors)); }

  bool operator==(const Cell&) const = default;
};

// Fails if the periodic vectors are not finite or not independent.
void validate(const Cell& cell);

// The periodic vectors, with unit vectors normal to them and to each other on the open axes.
Mat3 completed_basis(const Cell& cell);

// A basis of the same lattice with short, nearly orthogonal vectors. Open axes get unit vectors
// normal to the rest. A valid cell's result can always be inverted.
Mat3 reduced_basis(const Cell& cell);

}  // namespace dpsinter
