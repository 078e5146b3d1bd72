#include "model/value_readout.h"

#include <Eigen/Core>

#include "model/readout.h"

namespace dpsinter {
namespace {

using Vectors = Eigen::Matrix<double, 3, Eigen::Dynamic, Eigen::RowMajor>;
using Square = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Tensor = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;

// Returns V·U, where U is the symmetric matrix that a polarisability's net stands for.
Vectors times_matrix(const ValueReadout& atom, const Eigen::Map<const Vectors>& v) {
  const Eigen::Index channels = v.cols();
  if (!atom.head.full_matrix)
    return v * Eigen::Map<const Eigen::VectorXd>(atom.outputs.data(), channels).asDiagonal();
  const Eigen::Map<const Square> u(atom.outputs.data(), channels, channels);
  return 0.5 * (v.lazyProduct(u) + v.lazyProduct(u.transpose()));
}

}  // namespace

void ValueReadout::forward(std::span<double> values) const {
  const Eigen::Map<const Vectors> v(vectors.data(), 3, std::ssize(vectors) / 3);
  if (head.kind == Head::Kind::dipole) {
    const Eigen::Map<const Eigen::VectorXd> u(outputs.data(), v.cols());
    for (int a = 0; a < 3; ++a) values[a] = v.row(a).dot(u);
  } else if (head.kind == Head::Kind::polar) {
    Eigen::Map<Tensor>(values.data()) = times_matrix(*this, v).lazyProduct(v.transpose());
  } else {
    std::ranges::copy(outputs, values.begin());
  }
  for (std::size_t k = 0; k < head.width; ++k)
    values[k] = readout_of(head, type, k).value(values[k], 0);
}

void ValueReadout::backward(std::span<const double> weights, std::span<double> grad_outputs,
                            std::span<double> grad_vectors) const {
  Tensor by;
  double* scaled = head.takes_vectors() ? by.data() : grad_outputs.data();
  for (std::size_t k = 0; k < head.width; ++k)
    scaled[k] = weights[k] * readout_of(head, type, k).scale;
  if (!head.takes_vectors()) return;

  const Eigen::Index channels = std::ssize(vectors) / 3;
  const Eigen::Map<const Vectors> v(vectors.data(), 3, channels);
  Eigen::Map<Vectors> grad_v(grad_vectors.data(), 3, channels);
  Eigen::Map<Eigen::RowVectorXd> grad_u(grad_outputs.data(), channels);
  if (head.kind == Head::Kind::dipole) {
    grad_u = by.row(0).lazyProduct(v);
    grad_v = by.row(0).transpose().lazyProduct(
        Eigen::Map<const Eigen::RowVectorXd>(outputs.data(), channels));
    return;
  }
  const Tensor symmetric = (by + by.transpose()) / 2;
  const Vectors turned = symmetric.lazyProduct(v);
  grad_v = 2 * symmetric.lazyProduct(times_matrix(*this, v));
  if (head.full_matrix) {
    Eigen::Map<Square>(grad_outputs.data(), channels, channels) = v.transpose().lazyProduct(turned);
  } else {
    grad_u = v.cwiseProduct(turned).colwise().sum();
  }
}

}  // namespace dpsinter
