#include "program/builder.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace dpsinter::program {
namespace {

// An operation on `x` alone, so far with its type and shape.
Node acting_on(Op op, Value x) { return {op, {x.id}, x.builder->node(x).element, x.shape()}; }

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 1) a[axis] = b[axis];
  }
  return a;
}

}  // namespace

Shape Value::shape() const { return builder->node(*this).shape; }

Value Builder::add(Node node) {
  nodes_.push_back(std::move(node));
  return {this, nodes_.size() - 1};
}

Value Builder::input(std::string name, Element element, Shape shape) {
  return add({Op::input, {}, element, std::move(shape), std::move(name)});
}

Value Builder::constant(Shape shape, std::vector<double> values, Element element) {
  for (double& value : values) {
    value = round_to(element, value);
    if (!std::isfinite(value)) fail("it holds a value too large for the graph's precision");
  }
  return add({Op::constant, {}, element, std::move(shape), "", std::move(values)});
}

Value Builder::constant(const Array& array) {
  return constant({array.shape.begin(), array.shape.end()}, array.values);
}

Value Builder::scalar(double value) {
  if (!scalars_.contains(value)) scalars_[value] = constant({1}, {value}).id;
  return {this, scalars_[value]};
}

Program Builder::finish(const std::vector<Output>& outputs) && {
  std::vector<bool> needed(nodes_.size());
  for (const Output& output : outputs) needed[output.node] = true;
  for (std::size_t id = nodes_.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const std::size_t operand : nodes_[id].operands) needed[operand] = true;
  }
  Program program{{}, outputs};
  std::vector<std::size_t> moved(nodes_.size());
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    if (!needed[id] && nodes_[id].op != Op::input) continue;
    for (std::size_t& operand : nodes_[id].operands) operand = moved[operand];
    moved[id] = program.nodes.size();
    program.nodes.push_back(std::move(nodes_[id]));
  }
  for (Output& output : program.outputs) output.node = moved[output.node];
  return program;
}

Value binary(Op op, const Operand& left, const Operand& right) {
  Builder* builder = left.value.builder != nullptr ? left.value.builder : right.value.builder;
  if (builder == nullptr) fail("an operation of a program has no tensor among its operands");
  const auto value_of = [&](const Operand& operand) {
    return operand.value.builder != nullptr ? operand.value : builder->scalar(operand.number);
  };
  const Value a = value_of(left);
  const Value b = value_of(right);
  return builder->add(
      {op, {a.id, b.id}, builder->node(a).element, broadcast(a.shape(), b.shape())});
}

void accumulate(Value& sum, Value term) { sum = sum.builder == nullptr ? term : sum + term; }

Value unary(Op op, Value x) { return x.builder->add(acting_on(op, x)); }

Value cast(Value x, Element element) {
  return x.builder->add({Op::cast, {x.id}, element, x.shape()});
}

Value reshape(Value x, Shape shape) {
  if (shape == x.shape()) return x;
  Node node = acting_on(Op::reshape, x);
  node.shape = std::move(shape);
  return x.builder->add(std::move(node));
}

Value slice(Value x, std::size_t axis, std::int64_t begin, std::int64_t count) {
  if (count == x.shape()[axis]) return x;
  Node node = acting_on(Op::slice, x);
  node.axis = axis;
  node.begin = begin;
  node.shape[axis] = count;
  return x.builder->add(std::move(node));
}

Value sum(Value x, std::size_t axis) {
  if (x.shape()[axis] == 1) return x;
  Node node = acting_on(Op::sum, x);
  node.axis = axis;
  node.shape[axis] = 1;
  return x.builder->add(std::move(node));
}

Value concat(const std::vector<Value>& parts, std::size_t axis) {
  if (parts.size() == 1) return parts[0];
  Node node = acting_on(Op::concat, parts.at(0));
  node.axis = axis;
  for (const Value part : std::span(parts).subspan(1)) {
    node.operands.push_back(part.id);
    node.shape[axis] += part.shape()[axis];
  }
  return parts[0].builder->add(std::move(node));
}

Value matmul(Value left, Value right, Transpose transpose, std::string name) {
  Node node = acting_on(Op::matmul, left);
  node.operands.push_back(right.id);
  node.name = std::move(name);
  node.transpose_left = transpose == Transpose::left;
  node.transpose_right = transpose == Transpose::right;
  const std::size_t last = node.shape.size() - 1;
  if (node.transpose_left) node.shape[last - 1] = node.shape[last];
  node.shape[last] = right.shape()[node.transpose_right ? last - 1 : last];
  return left.builder->add(std::move(node));
}

Value as_indices(Value column) {
  return cast(reshape(column, {column.shape()[0]}), Element::int32);
}

Value gather(Value table, Value indices) {
  Node node = acting_on(Op::gather, table);
  node.operands.push_back(indices.id);
  node.shape[0] = indices.shape()[0];
  return table.builder->add(std::move(node));
}

Value scatter_add(Value matrix, Value indices, Value rows) {
  Node node = acting_on(Op::scatter_add, matrix);
  node.operands = {matrix.id, indices.id, rows.id};
  return matrix.builder->add(std::move(node));
}

}  // namespace dpsinter::program
