// The SIMD kernels of the CPU engine, bound once for one instruction set and one precision.
//
// Kernels work in whole vectors and never allocate. Callers give every row row_stride() elements,
// and every list of pairs room for `max_lanes` more.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/activation.h"

namespace dpsinter::cpu {

inline constexpr std::size_t max_lanes = 16;

// Centres of one type go through every stage together, this many at a time: enough to reuse each
// weight well, and few enough that their descriptors stay in the second-level cache.
inline constexpr std::size_t batch_rows = 48;

constexpr std::size_t round_up(std::size_t count, std::size_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

// Room for `width` elements, and for a whole vector that starts at any of them.
constexpr std::size_t row_stride(std::size_t width) {
  return round_up(width, max_lanes) + max_lanes;
}

template <typename T>
struct Rows {
  T* data = nullptr;
  std::size_t stride = 0;

  T* operator[](std::size_t row) const { return data + row * stride; }
  Rows from_row(std::size_t row) const { return {data + row * stride, stride}; }
  Rows from_column(std::size_t column) const { return {data + column, stride}; }
};

// c = a · b, or c += a · b. `b` is [panel][b_depth][two vectors], padded with zeros, and only its
// first `depth` rows and `columns` columns are used.
template <typename T>
struct Product {
  Rows<T> a;
  const T* b;
  Rows<T> c;
  std::size_t rows;
  std::size_t depth;
  std::size_t columns;
  std::size_t b_depth;
  bool interleaved = false;  // Whether a row of `a` is every fourth element.
  bool accumulate = false;
};

// A list of pairs, as one array per quantity.
template <typename T>
struct PairArrays {
  std::size_t count;
  // The offset to the neighbour. geometry() makes it a direction, offset / (r + ε), and gradient()
  // replaces that with the energy's gradient by the offset.
  T* x;
  T* y;
  T* z;
  T* s;
  T* s_slope;
  T* inverse_r;  // 1 / (r + ε)
  T* weight;     // [pair][4]: 1, and the direction.
  // From the backward pass, each [pair][4]: the energy's gradient by T_k, contracted with the
  // radial function (f for k = 0, otherwise g), and with its slope by s.
  T* by_value;
  T* by_slope;
};

// Where a pair lies in a table.
template <typename T>
struct TablePlace {
  T t;      // From -1 to 1 across the interval.
  T scale;  // dt/ds
  std::uint32_t interval;
  std::uint32_t row;  // The centre's row in the batch.
};

// The distinct entries of D = Tᵀ·T are laid out axis by axis: D[m,a] for m ≥ a is column
// axis_start(a) + m. The rest follow by symmetry.
constexpr std::size_t axis_start(std::size_t axis, std::size_t channels) {
  return axis * channels - axis * (axis + 1) / 2;
}

struct Switch {
  double end;  // rcut_smth + w
  double width;
  double protection;
};

template <typename T>
struct Kernels {
  std::string_view name;
  std::size_t lanes;

  void (*multiply)(const Product<T>& product);

  // y = activation(y + bias) · step, and slope = its derivative. `step` is zero past `width`.
  void (*activate)(const Activation& activation, const T* bias, const T* step, Rows<T> y,
                   Rows<T> slope, std::size_t rows, std::size_t width);
  // a *= b and a += b, element by element.
  void (*scale_rows)(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width);
  void (*add_rows)(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width);

  void (*geometry)(const PairArrays<T>& pairs, const Switch& range);
  void (*gradient)(const PairArrays<T>& pairs, const Switch& range);

  // A row of moments is [interval][power][4]: the sum of weight · t^power over that centre's pairs.
  // Both skip the pairs whose interval is not below `intervals`.
  void (*add_moments)(const PairArrays<T>& pairs, const TablePlace<T>* places,
                      std::size_t intervals, std::size_t order, Rows<T> moments);
  void (*read_moments)(const PairArrays<T>& pairs, const TablePlace<T>* places,
                       std::size_t intervals, std::size_t order, Rows<T> by_moment);
  // From four rows of `width` to one of [width][4].
  void (*interleave)(Rows<T> four, std::size_t width, T* out);

  // One polynomial of `width` channels, with coefficients [power][channel], and `scale` times its
  // slope unless `slope` is null.
  void (*polynomial)(Rows<const T> coefficients, std::size_t order, std::size_t width, T t, T scale,
                     T* value, T* slope);
  // out = p · a + q · b
  void (*blend)(T p, const T* a, T q, const T* b, std::size_t width, T* out);
  // T_k += weight[k] · (k = 0 ? f : g), and the four dot products of the T_k with the same.
  void (*add_pair)(const T* f, const T* g, const T* weight, std::size_t channels, Rows<T> t);
  void (*read_pair)(const T* f, const T* g, Rows<T> t, std::size_t channels, T* out);

  // From one atom's four rows of T, which are zero past `channels`, to its row of D, and back.
  // describe() may write a vector's worth of zeros past the end of D.
  void (*describe)(Rows<T> t, std::size_t channels, std::size_t axes, T* d);
  void (*describe_back)(Rows<T> t, const T* by_d, std::size_t channels, std::size_t axes,
                        Rows<T> by_t);

  // Runs `rounds` rounds of independent multiply-adds. Returns the number of operations.
  double (*saturate)(std::size_t rounds, T* sink);
};

// Those that this build has and this CPU runs, best first.
std::vector<std::string> instruction_sets();

// An empty name gives the best. Null if the name is not among instruction_sets().
template <typename T>
const Kernels<T>* find_kernels(std::string_view instruction_set);

}  // namespace dpsinter::cpu
