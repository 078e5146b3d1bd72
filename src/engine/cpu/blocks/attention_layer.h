// One attention layer, forward and backward over the neighbours of one atom.
#pragma once

#include <array>

#include "engine/cpu/storage.h"
#include "model/families.h"

namespace dpsinter::cpu {

template <typename T>
class PackedAttention {
 public:
  // What one atom keeps between the two passes.
  struct Kept {
    std::array<Buffer<T>, 3> projections;  // Queries, keys and values.
    Buffer<T> inverse_norms;               // A row for each of those, and one for the output.
    Buffer<T> product, softmax, attention;
    Buffer<T> standard;
  };
  // One thread's scratch space.
  struct Work {
    PackedMatrix<T> packed;
    Buffer<T> mixed, by_projection, by_product;
  };

  // Refers to `family`.
  PackedAttention(const Kernels<T>& kernels, const SeAtten& family, const AttentionLayer& layer);

  // Both work in place, on one row for each neighbour. `by_pairs` has the rows of `around.pairs`,
  // and is added to.
  void forward(const AttentionGeometry<T>& around, Rows<T> x, Kept& kept, Work& work) const;
  void backward(const AttentionGeometry<T>& around, Rows<T> by_x, Rows<T> by_pairs, Kept& kept,
                Work& work) const;

 private:
  struct Linear {
    Linear(const Kernels<T>& kernels, const Layer& layer);

    PackedMatrix<T> matrix;
    PackedMatrix<T> transposed;
    Buffer<T> bias;
  };

  void add_product(Product<T> product) const;
  LayerNorm<T> norm_of(Kept& kept, std::size_t count) const;

  const Kernels<T>* kernels_;
  const SeAtten* family_;
  std::size_t channels_;
  std::size_t hidden_;
  std::array<Linear, 3> projections_;
  Linear out_;
  Buffer<T> scale_, shift_, ones_;
};

}  // namespace dpsinter::cpu
