#include "train/cpu/soap_matrix.h"

#include <Eigen/QR>
#include <bit>
#include <numeric>

#include "core/random.h"

namespace dpsinter::train {
namespace {

// On the standard water model, renewing the axes four times as often, from every gradient, gained
// no more than it cost.
constexpr std::size_t sketch_every = 4;
constexpr std::size_t renew_every = 64;
// At a renewal, the gradients so far keep this share of their weight.
constexpr float sketch_memory = 0.5;
// A variance below this stands for none. It keeps every axis defined where the gradient has a low
// rank, and is far below that of one gradient, which is 1.
constexpr float least_variance = 1e-12F;

using Dense = Eigen::Map<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, 0,
                         Eigen::OuterStride<>>;

Dense dense(const Matrix<float>& matrix) {
  return {matrix[0], static_cast<Eigen::Index>(matrix.rows()),
          static_cast<Eigen::Index>(matrix.columns()),
          Eigen::OuterStride<>(static_cast<Eigen::Index>(matrix.view().stride))};
}

// The gradient turns fastest at the start, so the time between renewals doubles up to its limit.
std::size_t renewal_period(std::size_t count) {
  return std::clamp<std::size_t>(std::bit_floor(count) / 8, 1, renew_every);
}

}  // namespace

SoapMatrix::Side::Side(std::size_t entries, std::size_t most_axes) {
  const std::size_t count = std::min(entries, most_axes);
  axes.clear(entries, count);
  sketch.clear(entries, count);
  Random random{entries, count};
  for (float& value : dense(sketch).reshaped())
    value = least_variance * static_cast<float>(random.normal());
}

// The axes of most variance go first, since the QR decomposition favours the first columns.
Matrix<float> SoapMatrix::Side::renew(Multiplier<float>& multiplier) {
  const Eigen::RowVectorXf variance = dense(axes).cwiseProduct(dense(sketch)).colwise().sum();
  std::vector<std::size_t> ranking(axes.columns());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::stable_sort(ranking, std::greater(),
                           [&](std::size_t i) { return variance.data()[i]; });
  const Eigen::HouseholderQR<Eigen::MatrixXf> qr(dense(sketch)(Eigen::all, ranking));
  const Eigen::MatrixXf q = qr.householderQ() * Eigen::MatrixXf::Identity(qr.rows(), qr.cols());
  Matrix<float> old, overlap;
  old.clear(axes.rows(), axes.columns());
  std::swap(old, axes);
  dense(axes) = q;
  overlap.clear(ranking.size(), ranking.size());
  multiplier.add({axes.view(), true}, {old.view()}, overlap.view(),
                 {ranking.size(), axes.rows(), ranking.size()});
  const Eigen::VectorXf found = qr.matrixQR().diagonal().cwiseAbs().cwiseMax(least_variance);
  dense(sketch) = q * (sketch_memory * found).asDiagonal();
  return overlap;
}

SoapMatrix::SoapMatrix(std::size_t rows, std::size_t columns, std::size_t most_axes,
                       const Kernels<float>& kernels)
    : rows_(rows),
      columns_(columns),
      multiplier_(kernels),
      left_(rows, most_axes),
      right_(columns, most_axes) {
  left_.renew(multiplier_);
  right_.renew(multiplier_);
  first_.clear(left_.axes.columns(), right_.axes.columns());
  second_.clear(first_.rows(), first_.columns());
}

void SoapMatrix::rotate(Rows<float> from, Matrix<float>& to) {
  const std::size_t left = first_.rows();
  const std::size_t right = first_.columns();
  half_.clear(left, columns_);
  multiplier_.add({left_.axes.view(), true}, {from}, half_.view(), {left, rows_, columns_});
  to.clear(left, right);
  multiplier_.add({half_.view()}, {right_.axes.view()}, to.view(), {left, columns_, right});
}

void SoapMatrix::rotate_back(const Matrix<float>& from, Rows<float> to) {
  const std::size_t left = first_.rows();
  half_.clear(left, columns_);
  multiplier_.add({from.view()}, {right_.axes.view(), true}, half_.view(),
                  {left, first_.columns(), columns_});
  std::fill_n(to.data, rows_ * to.stride, 0.0F);
  multiplier_.add({left_.axes.view()}, {half_.view()}, to, {rows_, left, columns_});
}

// It follows rotate(). Each gradient counts as if its length were 1, since the loss's prefactors
// change that length a thousandfold in a run.
void SoapMatrix::add_to_sketches(Rows<float> gradient) {
  const double square = dense(rotated_).cast<double>().squaredNorm();
  if (square < 1e-30) return;
  dense(half_) *= static_cast<float>(1 / square);
  const std::size_t left = first_.rows();
  multiplier_.add({gradient}, {half_.view(), true}, left_.sketch.view(), {rows_, columns_, left});
  multiplier_.add({half_.view(), true}, {rotated_.view()}, right_.sketch.view(),
                  {columns_, left, first_.columns()});
}

void SoapMatrix::carry_over(Matrix<float>& moment, const Matrix<float>& left,
                            const Matrix<float>& right) {
  const std::size_t rows = moment.rows();
  const std::size_t columns = moment.columns();
  change_.clear(rows, columns);
  multiplier_.add({left.view()}, {moment.view()}, change_.view(), {rows, rows, columns});
  moment.clear(rows, columns);
  multiplier_.add({change_.view()}, {right.view(), true}, moment.view(), {rows, columns, columns});
}

// The first moment turns as a vector, and the second as the variances of independent components.
// Left as it was, the second could be far too small for a new axis, and the step far too long.
void SoapMatrix::renew_axes() {
  const Matrix<float> left = left_.renew(multiplier_);
  const Matrix<float> right = right_.renew(multiplier_);
  carry_over(first_, left, right);
  dense(left) = dense(left).cwiseAbs2();
  dense(right) = dense(right).cwiseAbs2();
  carry_over(second_, left, right);
  dense(second_) = dense(second_).cwiseMax(dense(first_).cwiseAbs2());
}

void SoapMatrix::turn_into_change(float* values, const cpu::Adam<float>& adam, std::size_t count) {
  const Rows<float> gradient{values, columns_};
  const std::size_t period = renewal_period(count);
  rotate(gradient, rotated_);
  if (count % std::min(period, sketch_every) == 0) add_to_sketches(gradient);
  if (count % period == 0) {
    renew_axes();
    rotate(gradient, rotated_);
  }
  change_.clear(first_.rows(), first_.columns());
  multiplier_.kernels().adam(adam, first_.rows() * first_.view().stride, rotated_[0], first_[0],
                             second_[0], change_[0]);
  rotate_back(change_, gradient);
}

auto SoapMatrix::stored() const -> std::array<std::pair<const char*, const Matrix<float>*>, 6> {
  return {{{"row_axes", &left_.axes},
           {"row_sketch", &left_.sketch},
           {"column_axes", &right_.axes},
           {"column_sketch", &right_.sketch},
           {"first_moment", &first_},
           {"second_moment", &second_}}};
}

void SoapMatrix::save(std::map<std::string, Array>& state, const std::string& prefix) const {
  for (const auto& [name, matrix] : stored()) {
    Array& array = state[prefix + name] = {{matrix->rows(), matrix->columns()}, {}, DType::float32};
    for (std::size_t row = 0; row < matrix->rows(); ++row)
      array.values.insert(array.values.end(), (*matrix)[row], (*matrix)[row] + matrix->columns());
  }
}

bool SoapMatrix::restore(const std::map<std::string, Array>& state, const std::string& prefix) {
  for (const auto& [name, matrix] : stored()) {
    const auto found = state.find(prefix + name);
    if (found == state.end() ||
        found->second.shape != std::vector{matrix->rows(), matrix->columns()})
      return false;
  }
  for (const auto& [name, matrix] : stored()) {
    const Array& array = state.at(prefix + name);
    for (std::size_t row = 0; row < matrix->rows(); ++row)
      std::copy_n(&array.values[row * matrix->columns()], matrix->columns(), (*matrix)[row]);
  }
  return true;
}

}  // namespace dpsinter::train
