// The rules for ops that compute.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "formats/tensorflow/tracer.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

// Whether `narrow` is repeated along the leading axes of `wide`, inside each of its rows.
bool repeats_in(const Tensor& narrow, const Tensor& wide) {
  if (narrow.rows != Tensor::Rows::one || narrow.shape.size() > wide.shape.size()) return false;
  const auto start = std::find_if(narrow.shape.begin(), narrow.shape.end(),
                                  [](std::size_t size) { return size != 1; });
  return std::equal(start, narrow.shape.end(), wide.shape.end() - (narrow.shape.end() - start)) &&
         narrow.width() > 0 && wide.width() % narrow.width() == 0;
}

}  // namespace

// A constant is rounded as the graph says. Other values keep the precision of the engine.
Tensor Tracer::cast() {
  const Element target = node_->attribute("DstT").type;
  if (target != Element::float16 && target != Element::bfloat16 && target != Element::float32 &&
      target != Element::float64) {
    fail("it does not give floating-point values");
  }
  require_attribute("Truncate", 0);
  const Tensor& tensor = data(0);
  return layout_.map(tensor, tensor.shape, [&](std::size_t index) {
    const Term* term = tensor.terms[index];
    if (!term->is_constant() || target == Element::float64) return term;
    terms_.count_values(term->values.size());
    Array rounded = term->values;
    for (double& value : rounded.values) value = round_to(target, value);
    rounded.dtype = std::min(rounded.dtype, dtype_holding(target));
    return terms_.constant(std::move(rounded), term->width);
  });
}

Tensor Tracer::combine(Op op, const Tensor& left, const Tensor& right) {
  const bool alike = left.same_rows(right) && left.shape == right.shape;
  const bool right_repeats = !alike && repeats_in(right, left);
  const bool left_repeats = !alike && !right_repeats && repeats_in(left, right);
  if (!alike && !right_repeats && !left_repeats) fail("the shapes of the inputs do not agree");
  const Tensor& wide = left_repeats ? right : left;
  return layout_.map(wide, wide.shape, [&](std::size_t index) {
    return terms_.combine(op, left.terms[left_repeats ? 0 : index],
                          right.terms[right_repeats ? 0 : index], wide.width());
  });
}

Tensor Tracer::binary(Op op) { return combine(op, data(0), data(1)); }

Tensor Tracer::bias_add() {
  const auto format = node_->attributes.find("data_format");
  if (format != node_->attributes.end() && format->second.text != "NHWC") {
    fail("the bias is not along the last axis");
  }
  return binary(Op::add);
}

Tensor Tracer::add_all() {
  Tensor total = data(0);
  for (std::size_t index = 1; index < node_->inputs.size(); ++index) {
    total = combine(Op::add, total, data(index));
  }
  return total;
}

Tensor Tracer::function(Activation::Kind kind) {
  if (node_->number_or("approximate", 1) == 0) fail("it is not the tanh form of GELU");
  const Tensor& tensor = data(0);
  return layout_.map(tensor, tensor.shape, [&](std::size_t index) {
    return terms_.make({.op = Op::function,
                        .width = tensor.width(),
                        .inputs = {tensor.terms[index]},
                        .function = kind});
  });
}

Tensor Tracer::select() {
  const Tensor& condition = data(0);
  const Tensor& then = data(1);
  const Tensor& otherwise = data(2);
  for (const Tensor* branch : {&then, &otherwise}) {
    if (!branch->same_rows(condition) || branch->shape != condition.shape) {
      fail("the shapes of the inputs do not agree");
    }
  }
  return layout_.map(then, then.shape, [&](std::size_t index) {
    if (const auto known = condition.terms[index]->uniform()) {
      return (*known != 0 ? then : otherwise).terms[index];
    }
    return terms_.make(
        {.op = Op::select,
         .width = then.width(),
         .inputs = {condition.terms[index], then.terms[index], otherwise.terms[index]}});
  });
}

Tensor Tracer::sum() {
  require_attribute("keep_dims", 0);
  Tensor tensor = data(0);
  const std::size_t along = axis(1, tensor.shape.size());
  if (tensor.rows == Rows::one && tensor.shape.size() == 1) {
    const Integers counts = integers(0, model_limits::types);
    return {Rows::one, {}, {terms_.uniform(std::reduce(counts.begin(), counts.end()), 1)}};
  }
  if (tensor.rows != Rows::per_atom || tensor.terms.size() != layout_.ntypes() || along != 1 ||
      tensor.shape != Shape{Layout::frames, layout_.atoms()}) {
    fail("it is not a sum over all atoms");
  }
  return {Rows::summed, {Layout::frames}, std::move(tensor.terms)};
}

Tensor Tracer::matmul() {
  require_attribute("transpose_a", 0);
  require_attribute("transpose_b", 0);
  const Tensor& x = data(0);
  const Tensor& matrix = data(1);
  const Term* weight = &constant_of(matrix);
  const std::size_t rows = layout_.row_count(x);
  if (x.shape.size() != 2 || matrix.shape.size() != 2 || x.shape[1] != matrix.shape[0] ||
      x.shape[0] % rows != 0) {
    fail("the shapes of the inputs do not agree");
  }
  const std::size_t groups = x.shape[0] / rows;
  return layout_.map(x, {x.shape[0], matrix.shape[1]}, [&](std::size_t index) {
    return terms_.make({.op = Op::matmul,
                        .width = product(groups, matrix.shape[1]),
                        .inputs = {x.terms[index], weight},
                        .groups = groups});
  });
}

// Aᵀ · B for each atom, where B has `columns` columns and `term_for` gives the product's term.
Tensor Tracer::transposed_product(const Tensor& a, std::size_t columns,
                                  const std::function<Term(std::size_t)>& term_for) {
  if (a.rows != Rows::per_atom || a.shape.size() != 3 || a.shape[0] != layout_.row_count(a)) {
    fail("the input is not one matrix per atom");
  }
  const std::size_t width = product(a.shape[2], columns);
  return layout_.map(a, {a.shape[0], a.shape[2], columns}, [&](std::size_t index) {
    if (a.width() == 0 || a.terms[index]->is_zero()) return terms_.uniform(0, width);
    Term term = term_for(index);
    term.width = width;
    term.groups = a.shape[1];
    return terms_.make(std::move(term));
  });
}

Tensor Tracer::contract() {
  require_attribute("adj_x", 1);
  require_attribute("adj_y", 0);
  const Tensor& a = data(0);
  const Tensor& b = data(1);
  if (!a.same_rows(b) || a.shape.size() != 3 || b.shape.size() != 3 || a.shape[1] != b.shape[1] ||
      (a.shape[1] > 0 && a.shape[0] != b.shape[0])) {
    fail("the shapes of the inputs do not agree");
  }
  return transposed_product(a, b.shape[2], [&](std::size_t index) {
    return Term{.op = Op::contract, .inputs = {a.terms[index], b.terms[index]}};
  });
}

Tensor Tracer::tabulate() {
  const Term* table = &constant_of(data(0));
  const Term* ranges = &constant_of(data(1));
  const Tensor& x = data(2);
  const Tensor& a = data(3);
  const std::int64_t channels = to_whole(node_->attribute("last_layer_size").number);
  if (channels < 1 || !x.same_rows(a)) fail("the shapes of the inputs do not agree");
  return transposed_product(a, channels, [&](std::size_t index) {
    return Term{.op = Op::tabulate, .inputs = {x.terms[index], a.terms[index], table, ranges}};
  });
}

}  // namespace dpsinter::tensorflow
