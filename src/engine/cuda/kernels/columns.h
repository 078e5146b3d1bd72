// Kernels that make a net's input: the descriptor from T, and the columns beside it.
#pragma once

#include "engine/cuda/kernels/terms.h"

namespace dpsinter::cuda {

// For each element of `out`: D[m, a] = Σ_k left_k[m] · right_k[a]. With `both`, also with the two
// swapped. With no axes it is left₀.
template <typename T>
struct Describe {
  Components<T> left, right;
  Index axes;
  bool both;
  Matrix<T> out;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index row = index / out.columns;
    const Index column = index % out.columns;
    if (axes == 0) {
      out(row, column) = left(0, row, column);
      return;
    }
    const Index m = column / axes;
    const Index a = column % axes;
    const T swapped = both ? right.at(row, m).dot(left.at(row, a)) : 0;
    out(row, column) = left.at(row, m).dot(right.at(row, a)) + swapped;
  }
};

// For each row and channel: from the gradient by D to that by T.
template <typename T>
struct DescribeBack {
  Components<T> t;
  Index axes;
  Matrix<T> by;
  bool adds;
  Components<T> out;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index channels = t.matrix.columns;
    const Index row = index / channels;
    const Index m = index % channels;
    Four<T> sum = adds ? out.at(row, m) : Four<T>{};
    if (axes == 0) {
      out(0, row, m) = sum.scalar + by(row, m);
      return;
    }
    for (Index a = 0; a < axes; ++a) sum = sum + t.at(row, a) * by(row, m * axes + a);
    for (Index other = 0; m < axes && other < channels; ++other)
      sum = sum + t.at(row, other) * by(row, other * axes + m);
    for (int k = 0; k < 4; ++k) out(k, row, m) = sum[k];
  }
};

// For each element of `out`: copies a row of `from`. That is the first, or else the centre's, or
// with `frames` its frame's. Rows past the centres repeat them.
template <typename T>
struct FillColumns {
  const T* from;
  Matrix<T> out;
  const Index* centres = nullptr;
  Index centre_count = 0;
  const Index* frames = nullptr;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index row = index / out.columns;
    Counter source = centres == nullptr ? 0 : centres[row % centre_count];
    if (frames != nullptr) source = frames[source];
    out(row, index % out.columns) = from[source * out.columns + index % out.columns];
  }
};

// For each word. It stands in for Device::zero() where several arrays are cleared in one launch.
struct Clear {
  Index* words;

  DPSINTER_DEVICE void operator()(Index index) const { words[index] = 0; }
};

// For each of count(): adds each column's sum to `sums`.
template <typename T>
struct SumColumns {
  static constexpr Index slab = 32;  // The rows that one thread takes.
  Matrix<T> from;
  T* sums;

  constexpr Index count() const { return (from.rows + slab - 1) / slab * from.columns; }

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index column = index % from.columns;
    const Index first = index / from.columns * slab;
    T sum = 0;
    for (Index row = first; row < std::min(first + slab, from.rows); ++row)
      sum += from(row, column);
    atomicAdd(&sums[column], sum);
  }
};

}  // namespace dpsinter::cuda
