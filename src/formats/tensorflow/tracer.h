// One rule per op, which works out a node's tensor from those of its inputs.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <unordered_map>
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
  static const Term& constant_of(const Tensor& tensor);
  // An attribute that is absent counts as zero.
  void require_attribute(std::string_view key, double expected) const;

  // Where values come from.
  Tensor constant();
  Tensor placeholder();
  Tensor environment();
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

  // trace_arithmetic.cpp
  Tensor cast();
  Tensor binary(Op op);
  Tensor bias_add();
  Tensor add_all();
  Tensor function(Activation::Kind kind);
  Tensor select();
  Tensor sum();
  Tensor matmul();
  Tensor contract();
  Tensor tabulate();
  Tensor combine(Op op, const Tensor& left, const Tensor& right);
  Tensor transposed_product(const Tensor& a, std::size_t columns,
                            const std::function<Term(std::size_t)>& term_for);

  const Graph& graph_;
  Terms& terms_;
  Layout layout_;
  std::unordered_map<const Node*, Tensor> tensors_;
  // The node in hand, and whether the imaginary counts have reached its sizes or its values.
  const Node* node_ = nullptr;
  bool sized_by_counts_ = false;
  bool fed_by_counts_ = false;
};

}  // namespace dpsinter::tensorflow
