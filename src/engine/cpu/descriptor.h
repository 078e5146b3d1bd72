// A block's descriptor D is the part of its features T that does not change under rotation.
#pragma once

#include <vector>

#include "engine/cpu/kernels.h"
#include "model/block.h"

namespace dpsinter::cpu {

// Most families have D = Tᵀ·T, with the second factor cut to the first few channels, the axes. A
// family without axes has the scalar part of T as its D. The type's embedding may follow D.
template <typename T>
class Descriptor {
 public:
  // The descriptor refers to both arguments.
  Descriptor(const Block& block, const Kernels<T>& kernels);

  // Returns the column that holds each of the block's outputs. Equal outputs share a column.
  std::vector<std::size_t> columns() const;

  // Both take `rows` centres. forward() may write a vector's worth past its own columns, so the
  // blocks of a model must run from left to right.
  void forward(std::size_t type, Rows<T> features, std::size_t rows, Rows<T> descriptor) const;
  void backward(Rows<T> features, Rows<T> grad_descriptor, std::size_t rows,
                Rows<T> grad_features) const;

 private:
  const Block& block_;
  const Kernels<T>& kernels_;
  std::size_t axes_ = 0;
  std::size_t product_columns_ = 0;
  std::size_t type_columns_ = 0;
};

}  // namespace dpsinter::cpu
