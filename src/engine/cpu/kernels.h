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

#include "model/network.h"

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

// Where element [row][k] of a product's `a` is.
enum class Layout {
  plain,
  interleaved,  // At a[row][4 · k].
  transposed,   // At a[k][row].
};

// A product's `b` in a type narrower than float32, in the same layout. It is widened a slice at a
// time, in the first-level cache.
struct Narrow {
  DType dtype;
  const char* codes;
  // For int8: those of each column, with padding, or of each row.
  const float* scale;
  const float* zero_point;
  bool by_row;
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
  Layout layout = Layout::plain;
  bool accumulate = false;
  Narrow narrow{};  // If it has codes, it stands for `b`. Only in float32.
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
  double depth_from;  // If positive, a pair's `s` is the depth, this less r.
};

// One centre's products x_jk of the vectors j in one range and k in another.
template <typename T>
struct Triplets {
  Rows<T> vectors;  // x, y and z
  std::size_t first_begin;
  std::size_t first_end;
  std::size_t second_begin;
  std::size_t second_end;
  bool once;  // The ranges are the same, so k starts at j, and the weight of k > j is 2.
  std::size_t count = 0;
  T* x;
  T* weight;
  T* t;                // The place in an interval. read_powers() leaves the gradient by x here.
  std::uint32_t* set;  // Which `order` moments or coefficients are the triplet's.
};

// The neighbours of one atom, as attention sees them.
template <typename T>
struct AttentionGeometry {
  std::size_t count;
  Rows<T> pairs;  // The direction's x, y and z, and the weight w. Zero past `count`.
  T scale;
  T shift;
  T silent;  // The number of slots with a weight of 0, which add only to the softmax's sums.
  bool mask_diagonal;
};

// x = standard · scale + shift, where `standard` is x + bias less its mean, times `inverse`.
template <typename T>
struct LayerNorm {
  std::size_t width;
  T epsilon;
  const T* bias;
  const T* scale;
  const T* shift;
  const T* ones;
  Rows<T> standard;
  T* inverse;  // Of each row's deviation.
};

// With g = scale · gradient, each moment moves by its share towards g or g², and then
// weight -= rate · first / (√second + epsilon).
template <typename T>
struct Adam {
  T scale;
  T first_share;
  T second_share;
  T rate;
  T epsilon;
};

template <typename T>
struct Kernels {
  std::string_view name;
  std::size_t lanes;

  void (*multiply)(const Product<T>& product);
  // Makes a product's `b` of `depth` rows, or of as many columns with `transpose`.
  void (*pack)(Rows<T> source, std::size_t depth, std::size_t columns, bool transpose, T* b);
  T (*dot)(const T* a, const T* b, std::size_t width);

  // y = activation(y + bias) · step, and slope = its derivative. `step` is zero past `width`.
  void (*activate)(const Activation& activation, const T* bias, const T* step, Rows<T> y,
                   Rows<T> slope, std::size_t rows, std::size_t width);
  // a *= b and a += b, element by element.
  void (*scale_rows)(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width);
  void (*add_rows)(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width);
  void (*round_rows)(const Rounding& rounding, Rows<T> y, std::size_t rows, std::size_t width);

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

  // Sets x and the weights, and returns their number. The way back adds to `by_vector`.
  std::size_t (*products)(const Triplets<T>& triplets);
  void (*products_back)(const Triplets<T>& triplets, Rows<T> by_vector);
  // Each is [set][power].
  void (*add_powers)(const Triplets<T>& triplets, std::size_t order, T* moments);
  void (*read_powers)(const Triplets<T>& triplets, std::size_t order, const T* polynomials);

  // Adds the bias to each row. Unless `least` is 0, it then divides by the row's length or by
  // `least`, and keeps the inverse of the first or minus that of the second.
  void (*normalize)(Rows<T> x, std::size_t rows, std::size_t width, const T* bias, T least,
                    T* inverse);
  void (*normalize_back)(Rows<T> x, Rows<T> by, std::size_t rows, std::size_t width,
                         const T* inverse);
  void (*layer_norm)(const LayerNorm<T>& norm, Rows<T> x, std::size_t rows);
  void (*layer_norm_back)(const LayerNorm<T>& norm, Rows<T> by, std::size_t rows);
  // From the products of queries and keys. On the way back, `by` goes from the gradient by the
  // attention to that by the products, and `by_pairs` is added to.
  void (*attend)(const AttentionGeometry<T>& around, Rows<T> product, Rows<T> softmax,
                 Rows<T> attention);
  void (*attend_back)(const AttentionGeometry<T>& around, Rows<T> product, Rows<T> softmax,
                      Rows<T> by, Rows<T> by_pairs);

  // For training. y = activation(y + bias), with its first and second derivatives.
  void (*activate_twice)(const Activation& activation, const T* bias, Rows<T> y, Rows<T> slope,
                         Rows<T> curvature, std::size_t rows, std::size_t width);
  // d[m · axes + i] += Σ_k a_k[m] · b_k[i], over four rows. The way back is for a = b = t.
  void (*add_outer)(Rows<T> a, Rows<T> b, std::size_t channels, std::size_t axes, T* d);
  void (*add_outer_back)(Rows<T> t, const T* by_d, std::size_t channels, std::size_t axes,
                         Rows<T> by_t);
  // `count` is a multiple of `max_lanes`. It leaves the gradient zero.
  void (*adam)(const Adam<T>& step, std::size_t count, T* gradient, T* first, T* second,
               T* weights);

  // Runs `rounds` rounds of independent multiply-adds. Returns the number of operations.
  double (*saturate)(std::size_t rounds, T* sink);
};

// Those that this build has and this CPU runs, best first.
std::vector<std::string> instruction_sets();

// An empty name gives the best. Null if the name is not among instruction_sets().
template <typename T>
const Kernels<T>* find_kernels(std::string_view instruction_set);

}  // namespace dpsinter::cpu
