#include "formats/tensorflow/terms.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>

#include "core/error.h"

namespace dpsinter::tensorflow {
namespace {

double apply(Op op, double a, double b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return a / b;
    case Op::less:
      return a < b ? 1 : 0;
    case Op::greater_equal:
      return a >= b ? 1 : 0;
    case Op::minimum:
      return std::min(a, b);
    case Op::maximum:
      return std::max(a, b);
    default:
      return std::pow(a, b);
  }
}

}  // namespace

std::optional<double> Term::uniform() const {
  if (!is_constant() || values.size() != 1) return std::nullopt;
  return values[0];
}

void refuse(const Term& term, std::string_view expected) {
  fail("{} is not supported there (expected {})", describe(*term.node), expected);
}

bool Terms::Order::operator()(const Term* a, const Term* b) const {
  return std::tie(a->op, a->width, a->groups, a->offset, a->inputs) <
         std::tie(b->op, b->width, b->groups, b->offset, b->inputs);
}

Terms::Terms(std::size_t file_bytes)
    : value_limit_(graph_limits::free_values + graph_limits::values_per_byte * file_bytes) {}

void Terms::start_node(const Node& node) {
  node_ = &node;
  of_node_.clear();
}

const Term* Terms::make(Term term) {
  term.node = node_;
  if (const auto same = of_node_.find(&term); same != of_node_.end()) return *same;
  count_steps(1);
  const Term* made = &terms_.emplace_back(std::move(term));
  if (!made->is_constant()) of_node_.insert(made);
  return made;
}

const Term* Terms::constant(Array values, std::size_t width) {
  const std::vector<double>& all = values.values;
  if (std::adjacent_find(all.begin(), all.end(), std::not_equal_to()) == all.end()) {
    values = Array::of({all.empty() ? 0 : all.front()}, values.dtype);
  }
  return make({.op = Op::constant, .width = width, .values = std::move(values)});
}

const Term* Terms::uniform(double value, std::size_t width) {
  return constant(Array::of({value}), width);
}

const Term* Terms::slice_constant(const Term& input, std::size_t groups, std::size_t offset,
                                  std::size_t length) {
  if (input.uniform()) return constant(input.values, groups * length);
  count_values(groups * length);
  std::vector<double> values(groups * length);
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = input.value(index / length * (input.width / groups) + offset + index % length);
  }
  return constant(Array::of(std::move(values), input.values.dtype), groups * length);
}

const Term* Terms::slice(const Term* input, std::size_t groups, std::size_t offset,
                         std::size_t length) {
  if (input->is_constant()) return slice_constant(*input, groups, offset, length);
  // A mask of excluded pairs, cut down to one type of neighbour, keeps all or nothing.
  if (input->op == Op::multiply && input->inputs[0]->op == Op::environment &&
      input->inputs[0]->width == input->width && input->inputs[1]->is_constant() &&
      input->inputs[1]->width == input->width) {
    const Term* mask = slice_constant(*input->inputs[1], groups, offset, length);
    if (mask->is_zero()) return mask;
    if (mask->uniform() == 1.0) input = input->inputs[0];
  }
  if (groups * length == input->width) return input;
  if (input->op == Op::stretch && input->groups == groups) return stretch(input->inputs[0], length);
  return make({.op = Op::slice,
               .width = groups * length,
               .inputs = {input},
               .groups = groups,
               .offset = offset});
}

const Term* Terms::combine(Op op, const Term* left, const Term* right, std::size_t width) {
  if (!left->is_constant() || !right->is_constant()) {
    return make({.op = op, .width = width, .inputs = {left, right}});
  }
  const std::size_t period = std::lcm(left->values.size(), right->values.size());
  count_values(period);
  std::vector<double> values(period);
  for (std::size_t index = 0; index < period; ++index) {
    values[index] = apply(op, left->value(index), right->value(index));
  }
  return constant(Array::of(std::move(values)), width);
}

const Term* Terms::stretch(const Term* input, std::size_t times) {
  if (times == 1) return input;
  const std::size_t width = input->width * times;
  if (input->uniform()) return constant(input->values, width);
  if (!input->is_constant())
    return make({.op = Op::stretch, .width = width, .inputs = {input}, .groups = input->width});
  count_values(width);
  std::vector<double> values(width);
  for (std::size_t index = 0; index < width; ++index) values[index] = input->value(index / times);
  return constant(Array::of(std::move(values), input->values.dtype), width);
}

Array Terms::values_of(const Term& constant) {
  const std::size_t count = constant.width;
  count_values(count);
  Array array = Array::of(std::vector<double>(count), constant.values.dtype);
  for (std::size_t start = 0; start < count; start += constant.values.size()) {
    std::copy_n(constant.values.values.begin(), std::min(constant.values.size(), count - start),
                &array.values[start]);
  }
  return array;
}

Array Terms::expand(const Term& constant, Shape shape) {
  const std::size_t count =
      std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
  if (!constant.is_constant() || constant.width != count) {
    refuse(constant, fmt::format("a constant of shape {}", describe_shape(shape)));
  }
  Array array = values_of(constant);
  array.shape = std::move(shape);
  if (label_) std::ranges::fill(array.values, label_(*constant.node));
  return array;
}

void Terms::count_steps(std::size_t count) {
  steps_ += count;
  if (steps_ > graph_limits::steps) {
    fail("reading the graph takes more steps than the limit of {}", graph_limits::steps);
  }
}

void Terms::count_values(std::size_t count) {
  if (count > value_limit_ - values_) {
    fail("the graph stands for more values than the limit of {} for a file of its size",
         value_limit_);
  }
  values_ += count;
}

}  // namespace dpsinter::tensorflow
