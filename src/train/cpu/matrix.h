// Matrices in the kernels' layout, and their products.
#pragma once

#include <array>
#include <utility>

#include "engine/cpu/storage.h"

namespace dpsinter::train {

using cpu::Buffer;
using cpu::Kernels;
using cpu::Rows;

// Its memory only ever grows.
template <typename T>
class Matrix {
 public:
  // Leaves any values in it.
  void resize(std::size_t rows, std::size_t columns) {
    rows_ = rows;
    columns_ = columns;
    view_ = cpu::rows_in(data_, rows, columns);
  }
  // Zeros, in the padding too.
  void clear(std::size_t rows, std::size_t columns) {
    resize(rows, columns);
    std::fill_n(view_.data, rows * view_.stride, T{0});
  }

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  Rows<T> view() const { return view_; }
  T* operator[](std::size_t row) const { return view_[row]; }

  Matrix() = default;
  Matrix(Matrix&&) noexcept = default;
  Matrix& operator=(Matrix&&) noexcept = default;
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  ~Matrix() = default;

 private:
  Buffer<T> data_;
  Rows<T> view_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
};

// a += factor · b
template <typename T>
void add_scaled(T* __restrict a, const T* __restrict b, T factor, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) a[i] += factor * b[i];
}

template <typename T>
struct Factor {
  Rows<T> rows;
  bool transposed = false;
};

// The sizes of c = a · b: c is rows by columns.
struct Extent {
  std::size_t rows;
  std::size_t depth;
  std::size_t columns;
};

// For two factors that both change with every use.
template <typename T>
class Multiplier {
 public:
  explicit Multiplier(const Kernels<T>& kernels) : kernels_(&kernels) {}

  // c += a · b. It adds zeros to up to a vector's worth past each row of c.
  void add(Factor<T> a, Factor<T> b, Rows<T> c, Extent extent) {
    constexpr std::size_t band = 192;  // Rows whose share of a and c stays in cache.
    packed_.repack(*kernels_, b.rows, extent.depth, extent.columns, b.transposed);
    for (std::size_t first = 0; first < extent.rows; first += band) {
      cpu::Product<T> product =
          packed_.product(a.transposed ? a.rows.from_column(first) : a.rows.from_row(first),
                          c.from_row(first), std::min(band, extent.rows - first));
      product.layout = a.transposed ? cpu::Layout::transposed : cpu::Layout::plain;
      product.accumulate = true;
      kernels_->multiply(product);
    }
  }

  const Kernels<T>& kernels() const { return *kernels_; }

 private:
  const Kernels<T>* kernels_;
  cpu::PackedMatrix<T> packed_;
};

}  // namespace dpsinter::train
