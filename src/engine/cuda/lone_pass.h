// The lone terms of one curve, through its embedding.
#pragma once

#include <optional>

#include "engine/cuda/net.h"
#include "model/block.h"

namespace dpsinter::cuda {

// About how many numbers the passes hold for each term.
std::size_t numbers_per_lone_term(const Block& block, bool trains);

template <typename T>
class LonePass {
 public:
  // Evaluates the embedding of the two types for `count` terms.
  LonePass(Pool& pool, Weights<T>& weights, const Block& block,
           std::pair<std::size_t, std::size_t> types, const Terms<T>& terms,
           const LoneTerm<T>* lone, Index count);

  void add_to(Components<T> sums, bool tangent) const;
  void spread(Components<T> by) const;
  void add_gradient(Components<T> by, Components<T> by_tangent);

 private:
  Sampled<T> samples(std::size_t columns) const;
  void embed();
  void apply_gate();
  void project();
  // visit(columns, offset) for each type whose values are inputs, with their place in the array.
  template <typename Visit>
  void for_each_type(Matrix<T> inputs, Visit visit) const;
  void fill_types(Matrix<T> inputs) const;
  void add_type_gradient(Matrix<T> by_inputs) const;
  void add_gate_gradient(Sampled<T> by);

  Pool* pool_;
  Weights<T>* weights_;
  const Block* block_;
  std::size_t centre_, neighbor_;
  Terms<T> terms_;
  const LoneTerm<T>* lone_;
  Index count_;
  std::optional<NetPass<T>> net_, gate_net_;
  const T* gate_ = nullptr;
  Sampled<T> plain_, embedded_;  // Before the gate, and after the projection.
};

}  // namespace dpsinter::cuda
