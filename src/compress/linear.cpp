#include "compress/linear.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <numeric>

namespace dpsinter::linear {
namespace {

// Plus a fraction of its mean diagonal, so that it can be inverted.
Matrix damped(Matrix matrix, double fraction) {
  matrix.diagonal().array() += fraction * std::abs(matrix.diagonal().mean()) + 1e-30;
  return matrix;
}

Matrix solve(const Matrix& positive, const Matrix& right) { return positive.ldlt().solve(right); }

struct Spectrum {
  Eigen::VectorXd values;  // Falling, and not negative.
  Matrix vectors;          // In columns.
};

Spectrum spectrum(const Matrix& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(symmetric);
  return {solver.eigenvalues().reverse().cwiseMax(0), solver.eigenvectors().rowwise().reverse()};
}

// encode · encodeᵀ is the matrix, and decode is the inverse of encode.
Basis root(const Matrix& positive) {
  const Spectrum found = spectrum(positive);
  const Eigen::VectorXd roots = found.values.cwiseMax(1e-30).cwiseSqrt();
  return {found.vectors * roots.asDiagonal(),
          roots.cwiseInverse().asDiagonal() * found.vectors.transpose()};
}

Matrix congruent(const Matrix& matrix, const Matrix& by) {
  return product(by.transpose(), product(matrix, by));
}

Basis rotated(const Basis& basis, const Matrix& orthogonal) {
  return {product(basis.encode, orthogonal), product(orthogonal.transpose(), basis.decode)};
}

}  // namespace

Matrix to_matrix(const Array& array) {
  const Eigen::Index columns = index(array.shape.back());
  return Eigen::Map<const Matrix>(array.values.data(), index(array.size()) / columns, columns);
}

Array to_array(const Matrix& matrix, DType dtype) {
  Array array{{static_cast<std::size_t>(matrix.rows()), static_cast<std::size_t>(matrix.cols())},
              {matrix.data(), matrix.data() + matrix.size()}};
  array.cast(std::max(dtype, DType::float32));
  return array;
}

Matrix product(const Matrix& left, const Matrix& right) { return left * right; }

Indices first(std::size_t count) {
  Indices all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Indices others(const Indices& chosen, std::size_t count) {
  Indices rest = first(count);
  std::erase_if(rest, [&](std::size_t i) { return std::ranges::count(chosen, i) > 0; });
  return rest;
}

Basis Basis::leading(std::size_t count) const {
  return {encode.leftCols(index(count)), decode.topRows(index(count))};
}

Basis balanced_basis(const Spread& spread, std::vector<double>* losses) {
  const Basis metric = root(damped(spread.importance, 1e-6));
  const Spectrum found = spectrum(congruent(spread.variation, metric.encode));
  if (losses != nullptr) losses->assign(found.values.begin(), found.values.end());
  Basis basis = rotated(metric, found.vectors);
  const double size = found.values[0] > 0 ? std::sqrt(found.values[0]) : basis.encode.norm();
  basis.encode /= size;
  basis.decode *= size;
  return basis;
}

Basis whitening(const Matrix& moment) {
  const Eigen::VectorXd sizes = damped(moment, 1e-12).diagonal().cwiseSqrt();
  const Matrix scale = sizes.cwiseInverse().asDiagonal();
  Matrix correlation = congruent(moment, scale);
  correlation.diagonal().array() += 1e-4;
  const Basis found = root(correlation);
  return {product(scale, found.decode.transpose()), found.encode.transpose() * sizes.asDiagonal()};
}

Matrix regression(const Matrix& variation, const Indices& kept) {
  Matrix fit = solve(damped(variation(kept, kept), 1e-7), variation(kept, Eigen::all));
  fit(Eigen::all, kept) = Matrix::Identity(index(kept.size()), index(kept.size()));
  return fit;
}

Indices select(const std::vector<Spread>& spreads, Indices chosen, std::size_t count,
               std::size_t limit) {
  // What the chosen entries leave unexplained, and that times the root of the importance.
  std::vector<Matrix> left, weighted;
  for (const Spread& spread : spreads) {
    left.push_back(damped(spread.variation, 1e-7));
    weighted.push_back(product(spread.variation, root(damped(spread.importance, 1e-9)).encode));
  }
  const auto gain = [&](std::size_t entry) {
    const Eigen::Index j = index(entry);
    double sum = 0;
    for (std::size_t s = 0; s < left.size(); ++s)
      sum += weighted[s].row(j).squaredNorm() / left[s](j, j);
    return sum;
  };
  for (std::size_t done = 0; done < count; ++done) {
    if (done == chosen.size()) chosen.push_back(std::ranges::max(others(chosen, limit), {}, gain));
    const Eigen::Index j = index(chosen[done]);
    for (std::size_t s = 0; s < left.size(); ++s) {
      const Matrix share = left[s].col(j) / left[s](j, j);
      weighted[s] -= product(share, weighted[s].row(j));
      left[s] -= product(share, left[s].row(j));
    }
  }
  return chosen;
}

Basis with_axes_first(const Basis& basis, const Spread& spread, std::size_t old_axes,
                      std::size_t axes) {
  const Eigen::Index old = index(old_axes);
  const Matrix targets =
      product(basis.decode.leftCols(old),
              root(damped(spread.importance.topLeftCorner(old, old), 1e-6)).encode);
  const Matrix variation = damped(congruent(spread.variation, basis.encode), 1e-14);
  Matrix leading =
      product(targets, spectrum(congruent(variation, targets)).vectors.leftCols(index(axes)));
  for (auto column : leading.colwise()) column /= column.norm() + 1e-300;
  return rotated(basis, spectrum(product(leading, leading.transpose())).vectors);
}

Basis decoupled(Basis basis, const Matrix& variation, std::size_t axes) {
  const Eigen::Index major = index(axes);
  const Eigen::Index minor = basis.encode.cols() - major;
  if (major == 0 || minor == 0) return basis;
  const Matrix inner = congruent(variation, basis.encode);
  const Matrix fit =
      solve(damped(inner.topLeftCorner(major, major), 1e-12), inner.topRightCorner(major, minor));
  basis.encode.rightCols(minor) -= product(basis.encode.leftCols(major), fit);
  basis.decode.topRows(major) += product(fit, basis.decode.bottomRows(minor));
  return basis;
}

Matrix inverse_root(const Matrix& variation, double damping) {
  const Eigen::Index size = variation.rows();
  const Matrix inverse = solve(damped(variation, damping), Matrix::Identity(size, size));
  return inverse.llt().matrixU();
}

void add_outer(Matrix& sum, const Matrix& rows) {
  sum.selfadjointView<Eigen::Lower>().rankUpdate(rows.transpose());
}

}  // namespace dpsinter::linear
