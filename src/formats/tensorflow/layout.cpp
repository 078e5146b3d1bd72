#include "formats/tensorflow/layout.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace dpsinter::tensorflow {
namespace {

// Above any width or number of slots, so that none of those is taken for a number of atoms.
constexpr std::size_t least_count = std::size_t{1} << 18;
constexpr std::size_t largest_product = std::size_t{1} << 60;

std::size_t prime_after(std::size_t number) {
  while (true) {
    ++number;
    std::size_t divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    if (divisor * divisor > number) return number;
  }
}

std::size_t outside(const Shape& shape, std::size_t axis) {
  return product(std::span(shape).first(axis));
}

std::size_t inside(const Shape& shape, std::size_t axis) {
  return product(std::span(shape).subspan(axis + 1));
}

std::size_t product_of_nonzero(const Shape& shape) {
  std::size_t result = 1;
  for (const std::size_t size : shape) result = product(result, std::max<std::size_t>(size, 1));
  return result;
}

}  // namespace

std::size_t product(std::size_t a, std::size_t b) {
  if (b != 0 && a > largest_product / b) fail("a shape is too large");
  return a * b;
}

std::size_t product(std::span<const std::size_t> shape) {
  std::size_t result = 1;
  for (const std::size_t size : shape) result = product(result, size);
  return result;
}

Layout::Layout(std::size_t ntypes, Terms& terms) : starts_{0}, terms_(&terms) {
  std::size_t count = least_count;
  for (std::size_t type = 0; type < ntypes; ++type) {
    count = prime_after(count + 1000);
    starts_.push_back(starts_.back() + count);
  }
}

std::size_t Layout::row_count(const Tensor& tensor) const {
  if (tensor.rows == Tensor::Rows::one) return 1;
  if (tensor.rows != Tensor::Rows::per_atom) return frames;
  std::size_t count = tensor.types.empty() ? atoms() : 0;
  for (const std::size_t type : tensor.types) count += atoms_of(type);
  return (tensor.one_frame ? 1 : frames) * count;
}

Tensor Layout::select(const Tensor& tensor, std::span<const std::size_t> indices,
                      Shape shape) const {
  if (indices.empty()) fail("the result holds no atoms");
  Tensor result{tensor.rows, std::move(shape)};
  for (const std::size_t index : indices) {
    result.terms.push_back(tensor.terms[index]);
    if (indices.size() < ntypes()) result.types.push_back(tensor.type_of(index));
  }
  return result;
}

Tensor Layout::map(const Tensor& like, Shape shape,
                   const std::function<const Term*(std::size_t)>& make) {
  Tensor result{like.rows, std::move(shape), {}, like.types};
  result.one_frame = like.one_frame;
  for (std::size_t index = 0; index < like.terms.size(); ++index) {
    result.terms.push_back(make(index));
  }
  return result;
}

Tensor Layout::reshape(Tensor tensor, std::span<const std::int64_t> sizes) const {
  Shape shape;
  for (const std::int64_t size : sizes) {
    if (size < -1) fail("a shape has an axis of length {}", size);
    shape.push_back(size == -1 ? 1 : size);
  }
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  if (open != sizes.end()) {
    // For a type with a sel of 0, TensorFlow leaves the empty axes out of the division.
    shape[open - sizes.begin()] = product(shape) == 0
                                      ? product_of_nonzero(tensor.shape) / product_of_nonzero(shape)
                                      : product(tensor.shape) / product(shape);
  }
  // DeePMD-kit 0.x takes one frame at a time, and writes that 1 into a shape.
  if (tensor.rows == Tensor::Rows::per_atom && !tensor.one_frame && !shape.empty() &&
      shape[0] == 1 && product(frames, product(shape)) == product(tensor.shape)) {
    shape[0] = frames;
  }
  if (product(shape) != product(tensor.shape)) fail("the new shape does not fit the input");
  tensor.shape = std::move(shape);
  return tensor;
}

Tensor Layout::slice(const Tensor& tensor, std::size_t axis, std::int64_t begin,
                     std::int64_t length) {
  const auto extent = static_cast<std::int64_t>(tensor.shape[axis]);
  if (length == -1) length = extent - begin;
  if (begin < 0 || length < 0 || begin + length > extent) fail("the slice is out of range");
  Shape shape = tensor.shape;
  shape[axis] = length;
  const std::size_t outer = outside(shape, axis);
  const std::size_t inner = inside(shape, axis);
  const std::size_t rows = row_count(tensor);
  if (outer % rows == 0) {
    return map(tensor, shape, [&](std::size_t index) {
      return terms_->slice(tensor.terms[index], outer / rows, product(begin, inner),
                           product(length, inner));
    });
  }
  if (length == extent) return tensor;

  // The index among the tensor's terms of the type that starts at `position` along the axis.
  const auto type_at = [&](std::size_t position) {
    for (std::size_t index = 0, atom = 0; index <= tensor.terms.size(); ++index) {
      if (product(atom, tensor.width()) == product(position, inner)) return index;
      if (index < tensor.terms.size()) atom += atoms_of(tensor.type_of(index));
    }
    fail("the slice does not follow the atom types");
  };
  if (tensor.rows != Tensor::Rows::per_atom || tensor.one_frame || outer != frames)
    fail("the slice cuts across frames");
  const std::size_t first = type_at(begin);
  const std::size_t last = type_at(begin + length);
  if (first >= last) fail("the slice holds no atoms");
  std::vector<std::size_t> indices(last - first);
  std::iota(indices.begin(), indices.end(), first);
  return select(tensor, indices, shape);
}

Tensor Layout::concat(std::span<const Tensor* const> parts, std::size_t axis) {
  const Tensor& first = *parts.front();
  if (axis >= first.shape.size()) fail("there is no axis {}", axis);
  Shape shape = first.shape;
  shape[axis] = 0;
  for (const Tensor* part : parts) {
    Shape others = part->shape;
    if (others.size() == shape.size()) others[axis] = shape[axis];
    if (others != shape) fail("the shapes of the inputs do not agree");
    shape[axis] += part->shape[axis];
    product_of_nonzero(shape);
  }

  const std::size_t outer = outside(shape, axis);
  const std::size_t rows = row_count(first);
  if (outer % rows == 0) {
    return map(first, shape, [&](std::size_t index) {
      Term joined{.op = Op::concat, .width = product(shape) / rows, .groups = outer / rows};
      for (const Tensor* part : parts) {
        if (!part->same_rows(first)) fail("the inputs are not for the same atoms");
        joined.inputs.push_back(part->terms[index]);
      }
      return terms_->make(std::move(joined));
    });
  }
  Tensor result{Tensor::Rows::per_atom, shape};
  result.one_frame = first.one_frame;
  for (const Tensor* part : parts) {
    if (outer != (first.one_frame ? 1 : frames) || part->one_frame != first.one_frame ||
        part->rows != result.rows || part->width() != first.width() ||
        (!result.types.empty() && part->type_of(0) <= result.types.back())) {
      fail("the inputs do not follow the atom types");
    }
    result.terms.insert(result.terms.end(), part->terms.begin(), part->terms.end());
    for (std::size_t index = 0; index < part->terms.size(); ++index)
      result.types.push_back(part->type_of(index));
  }
  if (result.types.size() == ntypes()) result.types.clear();
  return result;
}

const Term* Layout::tile_constant(const Tensor& tensor, const Shape& shape) {
  const Term* source = terms_->fold(tensor.terms[0]);
  const std::size_t size = product(shape);
  if (shape == tensor.shape) return source;
  terms_->count_values(size);
  std::vector<double> values(size);
  for (std::size_t index = 0; index < size; ++index) {
    std::size_t from = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      from = from * tensor.shape[axis] +
             index / inside(shape, axis) % shape[axis] % tensor.shape[axis];
    values[index] = source->value(from);
  }
  return terms_->constant(Array::of(std::move(values), source->values.dtype), size);
}

Tensor Layout::tile(const Tensor& tensor, std::span<const std::int64_t> multiples) {
  if (multiples.size() != tensor.shape.size()) fail("the multiples do not fit the input");
  Shape shape = tensor.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (multiples[axis] < 1) fail("a multiple is {}", multiples[axis]);
    shape[axis] = product(shape[axis], multiples[axis]);
  }
  if (shape == tensor.shape) return tensor;

  const auto copies = static_cast<std::size_t>(multiples[0]);
  if (tensor.rows == Tensor::Rows::one) {
    if (copies < least_count) return {tensor.rows, shape, {tile_constant(tensor, shape)}};
    Shape once = shape;
    once[0] = tensor.shape[0];
    const bool one_frame = copies % frames != 0 || copies == atoms();
    auto result =
        for_atoms(one_frame ? product(frames, copies) : copies, shape, tile_constant(tensor, once));
    if (!result) fail("the multiples do not follow the atom types");
    result->one_frame = one_frame;
    return *result;
  }

  if (tensor.one_frame && shape.size() == 1 && copies == frames)
    return {tensor.rows, shape, tensor.terms, tensor.types};

  const std::size_t rows = row_count(tensor);
  const auto times = static_cast<std::size_t>(multiples.back());
  const std::size_t frame_copies = tensor.one_frame && shape.size() > 1 ? frames : 1;
  std::optional<Tensor> result;
  if (shape.size() < 2 || copies != frame_copies ||
      product(shape) != product(tensor.shape) * copies * times) {
    fail("the multiples do not follow the atom types");
  } else if (tensor.rows == Tensor::Rows::per_frame) {
    if (shape.size() == 2 && shape[0] == rows)
      result = for_atoms(product(frames, times), shape, tensor.terms[0]);
  } else {
    result = map(tensor, shape, [&](std::size_t index) {
      const Term& term = *tensor.terms[index];
      if (tensor.shape.back() == 1) return terms_->stretch(&term, times);
      if (!term.is_constant() || tensor.shape.back() != term.width)
        fail("the input is not a row of constants");
      terms_->count_values(term.values.size());
      return terms_->constant(term.values, shape.back());
    });
    result->one_frame = false;
  }
  if (!result) fail("the multiples do not follow the atom types");
  return *result;
}

Tensor Layout::fill(const Shape& shape, const Array& value) {
  const std::size_t size = product(shape);
  for (std::size_t type = 0; type <= ntypes() && size > 0; ++type) {
    const std::size_t rows = frames * (type < ntypes() ? atoms_of(type) : atoms());
    if (size % rows != 0) continue;
    if (auto result = for_atoms(rows, shape, terms_->constant(value, size / rows))) return *result;
  }
  return {Tensor::Rows::one, shape, {terms_->constant(value, size)}};
}

std::optional<Tensor> Layout::for_atoms(std::size_t count, const Shape& shape,
                                        const Term* term) const {
  if (count == frames * atoms()) {
    return Tensor{Tensor::Rows::per_atom, shape, std::vector(ntypes(), term)};
  }
  for (std::size_t type = 0; type < ntypes(); ++type) {
    if (count == frames * atoms_of(type))
      return Tensor{Tensor::Rows::per_atom, shape, {term}, {type}};
  }
  return std::nullopt;
}

}  // namespace dpsinter::tensorflow
