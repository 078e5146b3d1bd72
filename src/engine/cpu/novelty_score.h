// A novelty score is a guard's region for one type of centre, ready for the kernels.
#pragma once

#include <span>
#include <vector>

#include "engine/cpu/force_sums.h"
#include "model/model.h"
#include "systems/edge_batch.h"

namespace dpsinter::cpu {

template <typename T>
class NoveltyScore {
 public:
  // One thread keeps this between the two passes.
  struct Work {
    Buffer<T> offsets;  // These are D · axes - centre.
    std::vector<std::uint32_t> picked;
  };

  // The model must have a guard that knows the type, and the score refers to it. Input i of the
  // model's nets is in column column_of[i] of a row.
  NoveltyScore(const Kernels<T>& kernels, const Model& model, std::size_t type,
               std::span<const std::size_t> column_of);

  // `input` is that of the fitting net, and `edges` are those of the block that reaches furthest.
  void forward(Rows<T> input, const EdgeBatch<T>& edges, std::span<double> novelty,
               Work& work) const;
  // Takes the gradient by the novelty of the last forward(). Adds to the gradient by the input, and
  // adds the forces of the close pairs.
  void backward(std::span<const double> grad_novelty, const EdgeBatch<T>& edges, Rows<T> grad_input,
                ForceSums& forces, Work& work) const;

 private:
  // Calls use(row, site, offset, term).
  template <typename Use>
  void for_close_pairs(const EdgeBatch<T>& edges, Work& work, Use use) const;

  const Kernels<T>& kernels_;
  const Guard::Region& region_;
  std::span<const double> closest_;
  std::span<const std::size_t> parameter_columns_;
  PackedMatrix<T> axes_;
  PackedMatrix<T> transposed_;
  Buffer<T> centre_;
};

}  // namespace dpsinter::cpu
