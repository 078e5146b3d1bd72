// One rule per op, which works out a node's tensor from those of its inputs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "formats/tensorflow/layout.h"

namespace dpsinter::tensorflow {

// Fails unless `value` is a whole number that float64 holds exactly.
std::int64_t to_whole(double value);

class Tracer {
 public:
  Tracer(const Graph& graph, std::size_t ntypes, Terms& terms)
      : graph_(graph), terms_(terms), layout_(ntypes, terms) {}

  // The node's inputs must have been traced.
  const Tensor& trace(const Node& node);
  // Returns the terms for all types of some traced tensor that has `term` for `type`, or none.
  std::vector<const Term*> for_all_types(const Term* term, std::size_t type) const;
  std::size_t ntypes() const { return layout_.ntypes(); }

 private:
  using Rows = Tensor::Rows;
  using Integers = std::vector<std::int64_t>;
  using Rule = Tensor (*)(Tracer&);

  template <auto member, auto... arguments>
  static Tensor call(Tracer& tracer) {
    return (tracer.*member)(arguments...);
  }
  static const Rule* rule_for(const Node& node);

  // The inputs of the node in hand: data() for values that go into the result, and integers() for
  // sizes, offsets and axes.
  const Tensor& input(std::size_t index);
  const Tensor& data(std::size_t index);
  Integers integers(std::size_t index, std::size_t limit = graph_limits::rank);
  std::int64_t integer(std::size_t index);
  std::size_t axis(std::size_t index, std::size_t rank);
  const Term& constant_of(const Tensor& tensor);
  // An attribute that is absent counts as zero.
  void require_attribute(std::string_view key, double expected) const;

  // Where values come from.
  Tensor constant();
  Tensor placeholder();

  Tensor counts(const Shape& values);
  Tensor fed(Op op, Rows rows, std::size_t width);
  std::size_t parameter_count(std::string_view name) const;
  Shape atom_counts() const;

  // trace_movement.cpp
  Tensor identity();
  Tensor shape();
  Tensor pack();
  Tensor reshape();
  Tensor expand_dims();
  Tensor slice();
  Tensor strided_slice();
  Tensor concat();
  Tensor tile();
  Tensor fill();
  Tensor zeros_like();
  Tensor gather();
  const Term* look_up(const Term* table, const Term* picks, std::size_t length);
  Tensor one_hot();
  Tensor diagonal();
  Tensor repeat();
  Tensor boolean_mask();

  // trace_arithmetic.cpp
  Tensor cast();
  Tensor binary(Op op);
  Tensor bias_add();
  Tensor add_all();
  Tensor function(Activation::Kind kind);
  Tensor select();
  Tensor unary(Op op);
  Tensor squared_difference();
  Tensor each(Op op, const Tensor& tensor);
  Tensor combine(Op op, const Tensor& left, const Tensor& right);
  std::size_t stretch_for(const Tensor& tensor, const Tensor& like, const Shape& shape) const;

  // trace_matrices.cpp
  Tensor reduce(Op op);
  Tensor softmax();
  Tensor standardize();
  Tensor transpose();
  Tensor matmul();
  Tensor batch_matmul();
  Tensor einsum();
  void require_matrices(const Tensor& tensor) const;
  Tensor contract(const Tensor& a, const Tensor& b);
  Tensor row_product(Op op, const Tensor& a, const Tensor& b);
  Tensor transposed_product(const Tensor& a, std::size_t columns,
                            const std::function<Term(std::size_t)>& term_for);

  // trace_neighbors.cpp
  Tensor environment();
  Tensor soft_min();
  Tensor pair_table();
  Tensor tabulate();
  Tensor table_values();
  void require_as_fed(std::size_t types_index, std::size_t counts_index);
  Tensor for_every_atom(Term term);
  const Term* listed_environment(std::size_t first);
  std::size_t table_channels() const;

  const Graph& graph_;
  Terms& terms_;
  Layout layout_;
  std::map<std::pair<const Node*, std::int64_t>, Tensor> tensors_;  // By node and output.
  // The node in hand, and whether the imaginary counts have reached its sizes or its values.
  const Node* node_ = nullptr;
  bool sized_by_counts_ = false;
  bool fed_by_counts_ = false;
};

}  // namespace dpsinter::tensorflow
