// The rules for ops that compute value by value.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "formats/tensorflow/tracer.h"

namespace dpsinter::tensorflow {
namespace {

// With axes of length 1 in front.
Shape of_rank(const Shape& shape, std::size_t rank) {
  Shape padded(rank - shape.size(), 1);
  padded.insert(padded.end(), shape.begin(), shape.end());
  return padded;
}

}  // namespace

// A constant is rounded as the graph says. Other values keep the precision of the engine.
Tensor Tracer::cast() {
  const Element target = node_->attribute("DstT").type;
  // A mask of types, whose values are checked where it is matched.
  if (target == Element::boolean && data(0).terms[0]->op == Op::stretch) return data(0);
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

// How often each value of `tensor` must be repeated, for the whole of it to repeat within each row
// of a tensor of this shape with the rows of `like`.
std::size_t Tracer::stretch_for(const Tensor& tensor, const Tensor& like,
                                const Shape& shape) const {
  const Shape own = of_rank(tensor.shape, shape.size());
  if (own == shape && tensor.same_rows(like)) return 1;
  const auto differ = std::ranges::mismatch(own, shape).in1 - own.begin();
  const std::size_t outer = product(std::span(shape).first(differ));
  const std::size_t rows = layout_.row_count(like);
  const bool alike = tensor.same_rows(like);
  if (alike && outer % rows == 0 && product(std::span(own).subspan(differ)) == 1)
    return product(std::span(shape).subspan(differ));
  const auto rest = std::find_if(own.begin() + (alike ? differ : 0), own.end(),
                                 [](std::size_t size) { return size != 1; });
  if ((alike ? outer != rows : tensor.rows != Rows::one) || tensor.width() == 0 ||
      !std::equal(rest, own.end(), shape.end() - (own.end() - rest)) ||
      product(shape) / rows % tensor.width() != 0) {
    fail("the shapes of the inputs do not agree");
  }
  return 1;
}

Tensor Tracer::combine(Op op, const Tensor& left, const Tensor& right) {
  const std::size_t rank = std::max(left.shape.size(), right.shape.size());
  Shape shape = of_rank(left.shape, rank);
  const Shape other = of_rank(right.shape, rank);
  for (std::size_t at = 0; at < rank; ++at) shape[at] = shape[at] == 1 ? other[at] : shape[at];
  const Tensor& like = left.rows == Rows::one ? right : left;
  const std::size_t width = product(shape) / layout_.row_count(like);
  const std::array times = {stretch_for(left, like, shape), stretch_for(right, like, shape)};
  return layout_.map(like, shape, [&](std::size_t index) {
    const auto side = [&](const Tensor& tensor, std::size_t count) {
      return terms_.stretch(tensor.terms[tensor.rows == Rows::one ? 0 : index], count);
    };
    return terms_.combine(op, side(left, times[0]), side(right, times[1]), width);
  });
}

Tensor Tracer::unary(Op op) { return each(op, data(0)); }

Tensor Tracer::squared_difference() { return each(Op::square, binary(Op::subtract)); }

Tensor Tracer::each(Op op, const Tensor& tensor) {
  return layout_.map(tensor, tensor.shape, [&](std::size_t index) {
    const Term* term = tensor.terms[index];
    if (op == Op::sqrt && term->uniform())
      return terms_.uniform(std::sqrt(term->value(0)), term->width);
    return terms_.make({.op = op, .width = term->width, .inputs = {term}});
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

}  // namespace dpsinter::tensorflow
