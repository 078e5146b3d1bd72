// The linear algebra that the algorithms share, in float64. Vectors of features are rows.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "core/array.h"

namespace dpsinter::linear {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Indices = std::vector<std::size_t>;

inline Eigen::Index index(std::size_t value) { return static_cast<Eigen::Index>(value); }

// A vector becomes one row.
Matrix to_matrix(const Array& array);
// Rounded to `dtype`, or to float32 if that is narrower.
Array to_array(const Matrix& matrix, DType dtype);
Matrix product(const Matrix& left, const Matrix& right);
Indices first(std::size_t count);
Indices others(const Indices& chosen, std::size_t count);

// How a quantity x varies over frames, and how much its errors matter. If x is replaced by x·P, the
// squared error of the forces goes as the trace of (P - 1)ᵀ · variation · (P - 1) · importance.
struct Spread {
  Matrix mean;  // One row.
  Matrix variation;
  Matrix importance;
  double least = 0;  // Of all values.
  double most = 0;
};

// x ≈ x · encode · decode
struct Basis {
  Matrix encode;
  Matrix decode;

  Basis leading(std::size_t count) const;
};

// With the directions in falling order of the `losses` of leaving them out. All of them together
// are exact, and an error of one size matters equally in each.
Basis balanced_basis(const Spread& spread, std::vector<double>* losses = nullptr);

// An invertible basis in which a quantity with this second moment has about the identity.
Basis whitening(const Matrix& moment);

// The best linear prediction of all of x from its entries `kept`: [kept][all].
Matrix regression(const Matrix& variation, const Indices& kept);

// Extends `chosen` to `count` entries below `limit`, each the one that best predicts the others in
// all the spreads together.
Indices select(const std::vector<Spread>& spreads, Indices chosen, std::size_t count,
               std::size_t limit);

// Rotates the basis so that its first `axes` directions best predict x's first `old_axes` entries.
Basis with_axes_first(const Basis& basis, const Spread& spread, std::size_t old_axes,
                      std::size_t axes);
// Takes out of the later directions all that the first `axes` predict.
Basis decoupled(Basis basis, const Matrix& variation, std::size_t axes);

// The upper triangle U with UᵀU = (variation + damping)⁻¹.
Matrix inverse_root(const Matrix& variation, double damping);

// sum += rowsᵀ · rows, in the lower triangle.
void add_outer(Matrix& sum, const Matrix& rows);

}  // namespace dpsinter::linear
