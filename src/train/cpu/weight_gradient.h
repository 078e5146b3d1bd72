// The gradient of a weight matrix, which is most of a backward pass's work.
#pragma once

#include <span>

#include "train/cpu/matrix.h"

namespace dpsinter::train {

// A weight term is a₀ᵀ · b₀ + a₁ᵀ · b₁, the part of a matrix's gradient that comes from one pass.
// The a are the layer's inputs and their tangents, and the b are gradients by its sums.
template <typename T>
class WeightTerm {
 public:
  // The term keeps a copy of b, and refers to a. `at` is the matrix's place in the flat gradient.
  // With `narrow`, the factors are rounded to bfloat16 if the CPU multiplies those faster.
  void set(const Kernels<T>& kernels, const std::array<Rows<T>, 2>& a,
           const std::array<Rows<T>, 2>& b, Extent extent, std::size_t at, bool narrow);

  std::size_t at() const { return at_; }
  const Extent& extent() const { return extent_; }
  // Sets or adds to `count` rows of the term, from row `first` on.
  void multiply(std::size_t first, std::size_t count, Rows<T> out, bool adds,
                Buffer<T>& scratch) const;

 private:
  const Kernels<T>* kernels_ = nullptr;
  std::array<Rows<T>, 2> a_;
  std::array<cpu::PackedMatrix<T>, 2> b_;  // If the term is narrow, the first holds both.
  Matrix<T> pairs_;
  Extent extent_{};
  std::size_t at_ = 0;
  bool narrow_ = false;
};

// A band is some rows of one matrix. It is summed over all terms while it stays in cache, and it
// touches nothing else of the gradient, so threads can share a matrix.
template <typename T>
struct WeightBand {
  std::span<const WeightTerm<T>* const> terms;
  std::size_t first;

  struct Scratch {
    Buffer<T> factor, sum;
  };
  void add_to(T* gradient, Scratch& scratch) const;
};

// Sorts the terms by their matrix, and keeps the order of those that have the same one. The bands
// refer to the list.
template <typename T>
std::vector<WeightBand<T>> bands_of(std::vector<const WeightTerm<T>*>& terms);

}  // namespace dpsinter::train
