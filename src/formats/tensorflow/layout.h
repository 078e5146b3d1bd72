// Where the atoms are in a graph's tensors, and the ops that only move values about.
//
// A graph takes its atoms sorted by type, and works out shapes and offsets from how many there are
// of each. To tell which atoms a slice picks, shapes are followed for an imaginary input whose
// counts are distinct large primes: there, an offset is the start of a type only if it is so for
// every input. No value is ever held for those atoms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "formats/tensorflow/terms.h"

namespace dpsinter::tensorflow {

// In row-major order a tensor is a number of equal rows, and a term says what is in a row.
struct Tensor {
  enum class Rows {
    one,        // It does not depend on the atoms.
    per_frame,  // [frame]
    per_atom,   // [frame][atom], for the atoms of some types, each with its own term.
    summed,     // The terms of all atoms, added up in each frame.
  };

  Rows rows = Rows::one;
  Shape shape;
  std::vector<const Term*> terms;
  std::vector<std::size_t> types;  // Those of the terms, in rising order. Empty for all types.
  bool from_counts = false;  // It depends on the imaginary counts, so it can only serve as a size.

  bool one_frame = false;  // Per atom, but for one frame only.

  std::size_t width() const { return terms.front()->width; }
  std::size_t type_of(std::size_t index) const { return types.empty() ? index : types[index]; }
  bool same_rows(const Tensor& other) const {
    return rows == other.rows && one_frame == other.one_frame && types == other.types &&
           terms.size() == other.terms.size();
  }
};

// These fail rather than overflow.
std::size_t product(std::size_t a, std::size_t b);
std::size_t product(std::span<const std::size_t> shape);

class Layout {
 public:
  static constexpr std::size_t frames = 3;

  Layout(std::size_t ntypes, Terms& terms);

  std::size_t ntypes() const { return starts_.size() - 1; }
  std::size_t atoms() const { return starts_.back(); }
  std::size_t atoms_of(std::size_t type) const { return starts_[type + 1] - starts_[type]; }
  std::size_t row_count(const Tensor& tensor) const;

  // A tensor with the rows of `like`, whose terms `make` gives by their index.
  Tensor map(const Tensor& like, Shape shape, const std::function<const Term*(std::size_t)>& make);

  // `sizes` may hold one -1, for whatever is left.
  Tensor reshape(Tensor tensor, std::span<const std::int64_t> sizes) const;
  Tensor slice(const Tensor& tensor, std::size_t axis, std::int64_t begin, std::int64_t length);
  Tensor concat(std::span<const Tensor* const> parts, std::size_t axis);
  Tensor tile(const Tensor& tensor, std::span<const std::int64_t> multiples);
  Tensor fill(const Shape& shape, const Array& value);
  // Keeps the atoms of the types whose terms have these indices, which rise.
  Tensor select(const Tensor& tensor, std::span<const std::size_t> indices, Shape shape) const;

 private:
  const Term* tile_constant(const Tensor& tensor, const Shape& shape);
  // The tensor that has `term` for every atom of one type or of all, if there are `count` of those
  // in all frames together.
  std::optional<Tensor> for_atoms(std::size_t count, const Shape& shape, const Term* term) const;

  std::vector<std::size_t> starts_;  // The index of each type's first atom, and then their number.
  Terms* terms_;
};

}  // namespace dpsinter::tensorflow
