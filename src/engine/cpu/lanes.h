// The arguments of the kernels of DPA-4C, which have one centre in each lane of a vector. Every sum
// over a centre's edges is then a plain addition, and its many small products run at full width.
// All arrays here are arrays of whole vectors, except for the tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace dpsinter::cpu {

// A table's rows are padded to a multiple of this many columns, which a kernel keeps in registers.
inline constexpr std::size_t column_group = 8;

// For the trainer, each value may have a tangent. A null `tangent` stands for none.
template <typename T>
struct Lanes {
  T* value;
  T* tangent = nullptr;
};

// A product program appends values to an array. Each is a sum of products of two earlier ones, and
// value 0 is 1.
template <typename T>
struct ProductProgram {
  struct Term {
    std::uint16_t first;
    std::uint16_t second;
    T factor;
  };

  std::size_t inputs = 0;
  std::vector<Term> terms;
  // Value `inputs + i` has the terms from starts[i] up to starts[i + 1].
  std::vector<std::uint32_t> starts = {0};

  std::size_t size() const { return inputs + starts.size() - 1; }
};

// These are the places in the array of a centre's values. There are two masses, roots and inverses:
// one for the scalar moments, and one for the others.
namespace centre_value {
inline constexpr std::size_t masses = 1;
inline constexpr std::size_t roots = 3;
inline constexpr std::size_t inverses = 5;
inline constexpr std::size_t moments = 7;  // They are [harmonic][channel].
}  // namespace centre_value

template <typename T>
struct Dpa4cShape {
  T rcut;
  T mass_floor;
  std::size_t channels;
  // This has the number of channels of each harmonic. The first is that of the scalars.
  std::vector<std::size_t> widths;
  // The first takes the harmonics up to degree 2 to the others, and the second takes the moments,
  // and the weights that follow them, to the descriptor.
  ProductProgram<T> harmonics;
  ProductProgram<T> invariants;
};

// A series holds the amplitudes of one pair of types over one range of distances.
template <typename T>
struct ShellSeries {
  T middle;
  T scale;  // This is dt/dr.
  std::size_t order;
  std::vector<T> scalars;     // This is [term][channel].
  std::vector<T> transposed;  // This is [channel][term].
  std::vector<T> angular;     // This is [term][the channels of degree 1, and then their slopes].
};

// A shell is the edges of a vector of centres that one series covers. Slot j has each centre's j-th
// edge, or an offset beyond the cutoff.
template <typename T>
struct Shell {
  const ShellSeries<T>* series;
  std::size_t slots;
  // The offsets are [slot][axis]. The backward pass leaves the gradient by them in `vectors`, and
  // the tangent pass takes their change from there.
  T* offsets;
  T* vectors;
  T* angular;  // This is [slot][as in the series], from the forward pass.
};

// The kernels on a shell need this many vectors of scratch space.
template <typename T>
std::size_t shell_scratch(const Dpa4cShape<T>& shape, std::size_t order) {
  return (order + column_group) * (shape.widths[1] + 5) + 3 * shape.widths.size() +
         4 * shape.widths[1];
}

template <typename T>
struct LaneKernels {
  // Adds a shell to the masses and moments.
  void (*add_shell)(const Dpa4cShape<T>& shape, const Shell<T>& shell, Lanes<T> values, T* scratch);
  // The first fills in the rest of the values. The second takes the gradient by the last of those
  // to all the others, whose gradient must start at zero.
  void (*invariants)(const Dpa4cShape<T>& shape, Lanes<T> values);
  void (*invariants_back)(const Dpa4cShape<T>& shape, Lanes<T> values, Lanes<T> grad);
  void (*shell_back)(const Dpa4cShape<T>& shape, const Shell<T>& shell, T* grad, T* scratch);
  // Adds the tangent of the gradient by the series' coefficients to `sums`, as [term][channel].
  void (*shell_gradient)(const Dpa4cShape<T>& shape, const Shell<T>& shell, Lanes<T> grad,
                         T* scratch, double* sums);
  // These go between `count` vectors and the first `rows` lanes as rows, in whole squares.
  void (*lanes_to_rows)(const T* vectors, std::size_t count, std::size_t rows, T* out,
                        std::size_t stride);
  void (*rows_to_lanes)(const T* in, std::size_t stride, std::size_t rows, std::size_t count,
                        T* vectors);
};

}  // namespace dpsinter::cpu
