// Aligned arrays, in the layouts that the kernels read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <vector>

#include "engine/cpu/kernels.h"

namespace dpsinter::cpu {

template <typename T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{64};

  CacheLineAllocator() = default;
  template <typename U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), alignment));
  }
  void deallocate(T* data, std::size_t /*count*/) { ::operator delete(data, alignment); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <typename T>
using Buffer = std::vector<T, CacheLineAllocator<T>>;

// Rows in a buffer that only ever grows, so that steady work allocates nothing. They hold whatever
// was there before, and zeros at first.
template <typename T>
Rows<T> rows_in(Buffer<T>& buffer, std::size_t rows, std::size_t width) {
  const std::size_t stride = row_stride(width);
  if (buffer.size() < rows * stride) buffer.resize(rows * stride);
  return {buffer.data(), stride};
}

// One row, with zeros after `width`.
template <typename T, typename Element>
Buffer<T> padded_row(std::size_t width, Element element) {
  Buffer<T> row(row_stride(width));
  for (std::size_t i = 0; i < width; ++i) row[i] = static_cast<T>(element(i));
  return row;
}

// The right-hand side of a product, packed once.
template <typename T>
class PackedMatrix {
 public:
  PackedMatrix() = default;

  template <typename Element>
  PackedMatrix(const Kernels<T>& kernels, std::size_t depth, std::size_t columns, Element element)
      : depth_(depth), columns_(columns) {
    const std::size_t width = 2 * kernels.lanes;
    data_.resize(round_up(columns, width) * depth);
    for (std::size_t first = 0; first < columns; first += width) {
      const std::size_t count = std::min(width, columns - first);
      for (std::size_t k = 0; k < depth; ++k) {
        T* out = &data_[first * depth + k * width];
        for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<T>(element(k, first + i));
      }
    }
  }

  // For a matrix that changes with every use. It reuses the memory.
  void repack(const Kernels<T>& kernels, Rows<T> source, std::size_t depth, std::size_t columns,
              bool transpose) {
    depth_ = depth;
    columns_ = columns;
    data_.resize(std::max(data_.size(), round_up(columns, 2 * kernels.lanes) * depth));
    kernels.pack(source, depth, columns, transpose, data_.data());
  }

  // c = a · this, for the caller to adjust and run.
  Product<T> product(Rows<T> a, Rows<T> c, std::size_t rows) const {
    return {a, data_.data(), c, rows, depth_, columns_, depth_};
  }

 private:
  Buffer<T> data_;
  std::size_t depth_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace dpsinter::cpu
