// The rules for ops that move values about, or work out shapes.
#include <algorithm>

#include "core/error.h"
#include "formats/tensorflow/tracer.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {

Tensor Tracer::identity() {
  fed_by_counts_ = input(0).from_counts;
  return input(0);
}

Tensor Tracer::shape() { return counts(input(0).shape); }

Tensor Tracer::pack() {
  std::vector<double> values;
  for (std::size_t index = 0; index < node_->inputs.size(); ++index) {
    if (!input(index).shape.empty()) fail("input {} is not a scalar", index);
    values.push_back(integer(index));
  }
  return {Rows::one, {values.size()}, {terms_.constant(Array::of(values), values.size())}};
}

Tensor Tracer::reshape() {
  return layout_.reshape(input(0).rows == Rows::summed ? input(0) : data(0), integers(1));
}

Tensor Tracer::expand_dims() {
  Tensor tensor = data(0);
  tensor.shape.insert(tensor.shape.begin() + axis(1, tensor.shape.size() + 1), 1);
  return tensor;
}

Tensor Tracer::slice() {
  Tensor tensor = data(0);
  const Integers begin = integers(1);
  const Integers length = integers(2);
  if (begin.size() != tensor.shape.size() || length.size() != begin.size()) {
    fail("the slice does not fit the input");
  }
  for (std::size_t at = 0; at < begin.size(); ++at) {
    tensor = layout_.slice(tensor, at, begin[at], length[at]);
  }
  return tensor;
}

Tensor Tracer::strided_slice() {
  require_attribute("ellipsis_mask", 0);
  require_attribute("new_axis_mask", 0);
  Tensor tensor = data(0);
  const Integers begin = integers(1);
  const Integers end = integers(2);
  if (begin.size() > tensor.shape.size() || end.size() != begin.size() ||
      integers(3) != Integers(begin.size(), 1)) {
    fail("the slice does not fit the input, or has a stride");
  }
  for (std::size_t at = begin.size(); at-- > 0;) {
    const auto flag = [&](std::string_view mask) {
      return (to_whole(node_->number_or(mask, 0)) >> at & 1) != 0;
    };
    const auto extent = static_cast<std::int64_t>(tensor.shape[at]);
    const auto position = [&](std::int64_t given) { return given < 0 ? given + extent : given; };
    if (flag("shrink_axis_mask")) {
      tensor = layout_.slice(tensor, at, position(begin[at]), 1);
      tensor.shape.erase(tensor.shape.begin() + at);
      continue;
    }
    const std::int64_t first = flag("begin_mask") ? 0 : position(begin[at]);
    const std::int64_t last = flag("end_mask") ? extent : std::min(position(end[at]), extent);
    tensor = layout_.slice(tensor, at, first, std::max<std::int64_t>(last - first, 0));
  }
  return tensor;
}

Tensor Tracer::concat() {
  std::vector<const Tensor*> parts = {&data(0)};
  while (parts.size() + 1 < node_->inputs.size()) parts.push_back(&data(parts.size()));
  return layout_.concat(parts, axis(parts.size(), parts[0]->shape.size()));
}

Tensor Tracer::tile() { return layout_.tile(data(0), integers(1)); }

Tensor Tracer::fill() {
  Shape shape;
  for (const std::int64_t size : integers(0)) {
    if (size < 0) fail("a shape has an axis of length {}", size);
    shape.push_back(size);
  }
  const Term& value = constant_of(data(1));
  if (value.width != 1) fail("the value is not a scalar");
  return layout_.fill(shape, value.values);
}

Tensor Tracer::zeros_like() {
  const Tensor& like = data(0);
  const Term* zero = terms_.uniform(0, like.width());
  return layout_.map(like, like.shape, [&](std::size_t) { return zero; });
}

// `picks` are the neighbours' types, perhaps each several times, plus a number.
const Term* Tracer::look_up(const Term* table, const Term* picks, std::size_t length) {
  std::int64_t first = 0;
  if (picks->op == Op::add && picks->inputs[0]->uniform()) {
    first = to_whole(picks->inputs[0]->value(0));
    picks = picks->inputs[1];
  }
  const Term* types = picks->op == Op::stretch && length == 1 ? picks->inputs[0] : picks;
  if (types->op != Op::neighbor_types || first < 0 ||
      static_cast<std::size_t>(first) > table->width)
    fail("the indices depend on more than the atoms' types");
  const Term* rows = terms_.make({.op = Op::lookup,
                                  .width = product(types->width, length),
                                  .inputs = {table, types},
                                  .offset = static_cast<std::size_t>(first)});
  return terms_.stretch(rows, picks->width / types->width);
}

// Rows of a constant, picked by something that depends only on types.
Tensor Tracer::gather() {
  require_attribute("batch_dims", 0);
  const Tensor& table = data(0);
  const Tensor& indices = data(1);
  const bool by_rows = node_->inputs.size() < 3 || axis(2, table.shape.size()) == 0;
  if (table.rows != Rows::one || table.shape.empty() || !by_rows || table.width() == 0)
    fail("it does not pick rows of a constant");
  Shape shape = indices.shape;
  shape.insert(shape.end(), table.shape.begin() + 1, table.shape.end());
  const std::size_t length = table.width() / table.shape[0];
  return layout_.map(indices, shape, [&](std::size_t index) {
    const Term& picks = *indices.terms[index];
    if (!picks.is_constant()) return look_up(table.terms[0], &picks, length);
    const Term& source = constant_of(table);
    terms_.count_values(product(picks.values.size(), length));
    std::vector<double> values;
    for (const double pick : picks.values.values) {
      if (pick < 0 || pick >= table.shape[0]) fail("the index {} is out of range", pick);
      const std::size_t start = to_whole(pick) * length;
      for (std::size_t at = 0; at < length; ++at) values.push_back(source.value(start + at));
    }
    return terms_.constant(Array::of(std::move(values), source.values.dtype),
                           product(picks.width, length));
  });
}

Tensor Tracer::one_hot() {
  require_attribute("axis", -1);
  const Integers picks = integers(0, model_limits::types);
  const std::int64_t depth = integer(1);
  if (input(0).shape.size() != 1 || depth < 1 ||
      static_cast<std::size_t>(depth) > model_limits::types)
    fail("it is not one row for each type");
  std::vector<double> values;
  terms_.count_values(picks.size() * depth);
  for (const std::int64_t pick : picks) {
    for (std::int64_t at = 0; at < depth; ++at)
      values.push_back(constant_of(data(at == pick ? 2 : 3)).value(0));
  }
  return {Rows::one,
          {picks.size(), static_cast<std::size_t>(depth)},
          {terms_.constant(Array::of(values), values.size())}};
}

Tensor Tracer::diagonal() {
  const Tensor& tensor = data(0);
  const std::size_t size = tensor.width();
  const bool is_plain =
      node_->op == "MatrixDiag" ||
      (integer(1) == 0 && integer(2) == -1 && integer(3) == -1 && constant_of(data(4)).is_zero());
  if (tensor.shape.empty() || tensor.shape.back() != size || !is_plain)
    fail("it is not a plain diagonal matrix");
  Shape shape = tensor.shape;
  shape.push_back(size);
  return layout_.map(tensor, shape, [&](std::size_t index) {
    const Term* given = tensor.rows == Rows::one ? &constant_of(tensor) : tensor.terms[index];
    if (!given->is_constant())
      return terms_.make(
          {.op = Op::diagonal, .width = product(size, size), .inputs = {given}, .groups = size});
    terms_.count_values(product(size, size));
    std::vector<double> values(size * size);
    for (std::size_t at = 0; at < size; ++at) values[at * (size + 1)] = given->value(at);
    return terms_.constant(Array::of(std::move(values)), size * size);
  });
}

// A value for each type becomes one for each atom of a frame.
Tensor Tracer::repeat() {
  const Term& values = constant_of(data(0));
  const Shape counts = atom_counts();
  if (data(0).shape != Shape{layout_.ntypes()} ||
      !std::ranges::equal(integers(1, model_limits::types), std::span(counts).subspan(2)))
    fail("it does not give each atom the value of its type");
  Tensor result{.rows = Rows::per_atom, .shape = {layout_.atoms()}, .one_frame = true};
  for (std::size_t type = 0; type < layout_.ntypes(); ++type)
    result.terms.push_back(terms_.uniform(values.value(type), 1));
  return result;
}

Tensor Tracer::boolean_mask() {
  const Tensor& values = data(0);
  const Tensor& mask = data(1);
  if (mask.rows != Rows::per_atom || mask.one_frame || !values.same_rows(mask) ||
      mask.width() != 1 || mask.shape.size() != 2 || values.shape.size() < 2 ||
      !std::equal(mask.shape.begin(), mask.shape.end(), values.shape.begin()))
    fail("it does not pick atoms");
  std::vector<std::size_t> kept;
  for (std::size_t index = 0; index < mask.terms.size(); ++index) {
    const std::optional<double> flag = mask.terms[index]->uniform();
    if (!flag) fail("it does not pick atoms by their types");
    if (*flag != 0) kept.push_back(index);
  }
  Tensor result = layout_.select(values, kept, {values.shape.begin() + 1, values.shape.end()});
  result.shape[0] = layout_.row_count(result);
  return result;
}

}  // namespace dpsinter::tensorflow
