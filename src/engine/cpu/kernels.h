// The SIMD kernels of the CPU engine, bound once for one instruction set and one precision.
//
// Kernels work in whole vectors and never allocate. Callers give every row row_stride() elements,
// and every list of edges room for `max_lanes` more.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/cpu/lanes.h"
#include "model/network.h"

namespace dpsinter::cpu {

class ForceSums;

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
  transposed,  // At a[k][row].
  // Likewise, but each element of `a` and `b` is a pair from pair_up(). Only for
  // multiplies_pairs().
  transposed_pairs,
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

// The kernels on edges take the edges of this many centres at a time.
inline constexpr std::size_t tile_centres = 4;
// A table's polynomials have at most this many coefficients.
inline constexpr std::size_t most_powers = 16;

// A cell holds the moments of one centre in one interval of a table, as [power][4]. Each is the sum
// of weight · t^power over the centre's edges in that interval, where the four weights are 1 and
// the edge's direction. Cell 4 · interval + row belongs to the centre in that row of the tile. A
// cell's index is as wide as T, so that the two fill the same lanes.
template <typename T>
using CellIndex = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

// An edge tile is the part of an EdgeList that belongs to `tile_centres` successive centres.
template <typename T>
struct EdgeTile {
  // The edges of row r are those from starts[r] up to starts[r + 1].
  std::array<std::uint32_t, tile_centres + 1> starts;
  const std::uint32_t* site;
  const T* x;
  const T* y;
  const T* z;
  // place_edges() fills the other arrays. An edge's t runs from -1 to 1 across its interval, and
  // t_slope is dt/dr. The lanes past the last edge have the cell -1.
  T* t;
  T* t_slope;
  T* inverse_r;  // This is 1 / (r + ε).
  CellIndex<T>* cell;

  std::size_t size() const { return starts.back(); }
};

// A moment table is a table in the form that the kernels on edges and moments read.
template <typename T>
struct MomentTable {
  std::size_t intervals;
  std::size_t order;
  std::size_t channels;
  // In an interval, t is (z - middle) · scale. One more interval stands for all that is beyond the
  // table, and the starts after that are infinite.
  const T* starts;
  const T* middles;
  const T* scales;
  // The coefficients are [interval][piece][channel][Kernels::piece_size()].
  const T* pieces;
};

// A piece is the part of a cell that one vector holds. These are its offsets in the first centre's
// cell and in the first channel of the table.
struct CellPiece {
  std::uint32_t in_moments;
  std::uint32_t in_table;
};

// A table place says where a value of the variable z lies in a table.
template <typename T>
struct TablePlace {
  T t;      // This runs from -1 to 1 across the interval.
  T scale;  // This is dt/dz.
  std::uint32_t interval;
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
  double depth_from;  // If positive, the table's variable is the depth: this less r.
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

// The trainer follows a curve with polynomials of this many coefficients.
inline constexpr std::size_t curve_order = 8;

// A term adds weight[k] times the curve at z to component k of a row.
template <typename T>
struct CurveTerm {
  double z;
  std::uint32_t row;
  std::array<std::uint32_t, 2> source;  // These are for the caller.
  std::array<T, 4> weight;
  // The backward pass adds the energy's gradient by z and by the weights to these, and the tangent
  // pass takes their change from here.
  T z_change = 0;
  std::array<T, 4> weight_change{};
  // The term's interval has the moments from `first` on. There t runs from -1 to 1, and dt/dz is
  // `scale`.
  std::uint32_t first = 0;
  T t = 0;
  T scale = 0;
};

// Component k of a term belongs to row k · rows + term.row of the moments.
template <typename T>
struct CurveMoments {
  std::span<CurveTerm<T>> terms;
  std::size_t components;
  std::size_t rows;
  std::size_t shared;  // A term whose `first` is not below this is in no interval, and is left out.
  Rows<T> moments;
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
  T penalty;  // This times a weight is added to its gradient.
  T shrink;   // A weight loses this share of itself.
};

template <typename T>
struct Kernels {
  std::string_view name;
  std::size_t lanes;
  // A piece of a cell is a vector, but no less than the four weights of one power.
  std::size_t piece_size() const { return std::max<std::size_t>(lanes, 4); }

  void (*multiply)(const Product<T>& product);
  // Makes a product's `b` of `depth` rows, or of as many columns with `transpose`.
  void (*pack)(Rows<T> source, std::size_t depth, std::size_t columns, bool transpose, T* b);
  T (*dot)(const T* a, const T* b, std::size_t width);
  // Sets out[row · stride] to the row's product with the weights, in float64. They are padded with
  // zeros.
  void (*wide_dots)(Rows<T> x, std::size_t rows, const double* weights, std::size_t width,
                    double* out, std::size_t stride);

  // y = activation(y + bias) · step, and slope = its derivative. `step` is zero past `width`.
  void (*activate)(const Activation& activation, const T* bias, const T* step, Rows<T> y,
                   Rows<T> slope, std::size_t rows, std::size_t width);
  // a *= b and a += b, element by element.
  void (*scale_rows)(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width);
  void (*add_rows)(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width);
  void (*round_rows)(const Rounding& rounding, Rows<T> y, std::size_t rows, std::size_t width);

  // Fills in the tile, and `weights` with four for each edge. Returns the last interval in use.
  std::size_t (*place_edges)(const EdgeTile<T>& tile, const Switch& range,
                             const MomentTable<T>& table, T* weights);
  // Lists the edges that lie in `first_interval` or a later one, and returns their number.
  std::size_t (*pick_edges)(const EdgeTile<T>& tile, std::size_t first_interval,
                            std::uint32_t* picked);
  void (*add_moments)(const EdgeTile<T>& tile, const T* weights, std::size_t order, T* moments);
  // The first adds to the features of a tile's centres, and the second sets the gradient by the
  // moments. Both take only the listed pieces, and need 16 values for each channel as scratch
  // space.
  void (*moments_to_features)(const MomentTable<T>& table, std::span<const CellPiece> pieces,
                              const T* moments, T* scratch, Rows<T> features);
  void (*features_to_moments)(const MomentTable<T>& table, std::span<const CellPiece> pieces,
                              Rows<T> grad_features, T* scratch, T* grad_moments);
  // Sets the energy's gradient by each edge's offset, as (x, y, z, 0). It needs room for eight
  // values for each edge.
  void (*read_moments)(const EdgeTile<T>& tile, const Switch& range, std::size_t order,
                       const T* grad_moments, T* gradients);
  // Adds the forces that those gradients stand for. `centres` has the site of each row.
  void (*scatter)(const EdgeTile<T>& tile, const std::uint32_t* centres, const T* gradients,
                  ForceSums& forces);

  // One polynomial of `width` channels, with coefficients [power][channel], and `scale` times its
  // slope unless `slope` is null.
  void (*polynomial)(Rows<const T> coefficients, std::size_t order, std::size_t width, T t, T scale,
                     T* value, T* slope);
  // out = p · a + q · b
  void (*blend)(T p, const T* a, T q, const T* b, std::size_t width, T* out);
  // The first does T_k += weight[k] · (k = 0 ? f : g) for one edge, and the second gives the
  // gradient by the four weights.
  void (*add_edge)(const T* f, const T* g, const T* weight, std::size_t channels, Rows<T> features);
  void (*read_edge)(const T* f, const T* g, Rows<T> grad_features, std::size_t channels, T* out);

  // These go from each centre's four rows of features, which are zero past `channels`, to its row
  // of D, and back. describe() may write a vector's worth of zeros past the end of D, and
  // describe_back() needs that much of the gradient's padding to be finite.
  void (*describe)(Rows<T> features, std::size_t rows, std::size_t channels, std::size_t axes,
                   Rows<T> descriptor);
  void (*describe_back)(Rows<T> features, Rows<T> grad_descriptor, std::size_t rows,
                        std::size_t channels, std::size_t axes, Rows<T> grad_features);

  // Takes `centre` from each row, and gives the square of what is left. Both must be zero from
  // `width` to the end of that vector.
  void (*centre_rows)(Rows<T> x, const T* centre, std::size_t rows, std::size_t width,
                      double* squares);
  // Lists the offsets whose square is below `limit`, in order, and returns their number.
  std::size_t (*pick_close)(const T* x, const T* y, const T* z, std::size_t count, T limit,
                            std::uint32_t* picked);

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
  // The first adds weight · t^power, or its change, to the moments. The second takes the gradient
  // by the moments back to the terms.
  void (*add_terms)(const CurveMoments<T>& sums, bool of_changes);
  void (*read_terms)(const CurveMoments<T>& sums);
  // Rounds two values to bfloat16, and stores both in the bits of one. It works in whole vectors.
  void (*pair_up)(const T* first, const T* second, std::size_t count, T* pairs);
  // Returns whether the CPU has a dot product of such pairs.
  bool (*multiplies_pairs)();
  // `count` is a multiple of `max_lanes`. It leaves the gradient zero.
  void (*adam)(const Adam<T>& step, std::size_t count, T* gradient, T* first, T* second,
               T* weights);

  LaneKernels<T> by_lane;

  // Runs `rounds` rounds of independent multiply-adds. Returns the number of operations.
  double (*saturate)(std::size_t rounds, T* sink);
};

// Those that this build has and this CPU runs, best first.
std::vector<std::string> instruction_sets();

// An empty name gives the best. Null if the name is not among instruction_sets().
template <typename T>
const Kernels<T>* find_kernels(std::string_view instruction_set);

}  // namespace dpsinter::cpu
