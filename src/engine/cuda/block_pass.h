// One descriptor block over a chunk of centres of one type, through the four passes.
#pragma once

#include "engine/cuda/loaded_model.h"
#include "engine/cuda/lone_pass.h"

namespace dpsinter::cuda {

// Each pass takes the block's own columns of the fitting net's input, or of a gradient by it.
template <typename T>
class BlockPass {
 public:
  // Sums the moments of the terms inside tables, and counts the others in `status`.
  BlockPass(Pool& pool, LoadedModel<T>& loaded, std::size_t block, std::size_t type, Slots slots,
            Matrix<Vector<T>> vectors, Status* status);

  Slots slots() const { return tables_.terms.slots; }
  // Returns how many there are. It waits for the device, and is needed only if there are any.
  std::size_t count_lone_terms();

  void forward(Matrix<T> input);
  // Adds to the edges' vectors.
  void backward(Matrix<T> by_input);
  void tangent(Matrix<T> input);
  void add_gradient(Matrix<T> by_input);

 private:
  Components<T> components(std::size_t columns) const;
  void times_coefficients(Components<T> from, Components<T> to, Transposed transposed) const;
  void list_lone_terms();
  Matrix<T> products(Matrix<T> input) const;
  Matrix<T> appended(Matrix<T> input) const;

  Pool* pool_;
  LoadedModel<T>* loaded_;
  const Block* block_;
  std::size_t type_;
  const Curves<T>* curves_;
  Tables<T> tables_;
  Index rows_, axes_;
  Index* device_lone_counts_;
  std::vector<Index> lone_counts_;
  std::vector<LonePass<T>> lone_;
  Components<T> moments_, t_, by_t_, t_tangent_;
  Matrix<T> by_input_;
};

}  // namespace dpsinter::cuda
