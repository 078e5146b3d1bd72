#include "engine/cpu/descriptor.h"

#include <algorithm>

namespace dpsinter::cpu {

template <typename T>
Descriptor<T>::Descriptor(const Block& block, const Kernels<T>& kernels)
    : block_(block), kernels_(kernels) {
  if (const auto* family = std::get_if<SeA>(&block.family)) axes_ = family->axis_neuron;
  if (const auto* family = std::get_if<SeAtten>(&block.family)) {
    axes_ = family->axis_neuron;
    type_columns_ = family->appends_type ? block.types.width() : 0;
  }
  product_columns_ = axis_start(axes_ == 0 ? 0 : axes_ - 1, block.channels) + block.channels;
}

template <typename T>
std::vector<std::size_t> Descriptor<T>::columns() const {
  std::vector<std::size_t> columns;
  for (std::size_t m = 0; m < block_.channels; ++m) {
    for (std::size_t a = 0; a < std::max<std::size_t>(axes_, 1); ++a)
      columns.push_back(axis_start(std::min(m, a), block_.channels) + std::max(m, a));
  }
  for (std::size_t i = 0; i < type_columns_; ++i) columns.push_back(product_columns_ + i);
  return columns;
}

template <typename T>
void Descriptor<T>::forward(std::size_t type, Rows<T> features, std::size_t rows,
                            Rows<T> descriptor) const {
  if (axes_ > 0) {
    kernels_.describe(features, rows, block_.channels, axes_, descriptor);
  } else {
    for (std::size_t row = 0; row < rows; ++row)
      std::copy_n(features[4 * row], block_.channels, descriptor[row]);
  }
  if (type_columns_ == 0) return;
  const double* embedding = &block_.types.values.values[type * type_columns_];
  for (std::size_t row = 0; row < rows; ++row)
    std::copy_n(embedding, type_columns_, descriptor[row] + product_columns_);
}

template <typename T>
void Descriptor<T>::backward(Rows<T> features, Rows<T> grad_descriptor, std::size_t rows,
                             Rows<T> grad_features) const {
  if (axes_ > 0) {
    kernels_.describe_back(features, grad_descriptor, rows, block_.channels, axes_, grad_features);
    return;
  }
  for (std::size_t row = 0; row < rows; ++row) {
    T* end = std::copy_n(grad_descriptor[row], block_.channels, grad_features[4 * row]);
    std::fill(end, grad_features[4 * row + 4], T{0});
  }
}

template class Descriptor<float>;
template class Descriptor<double>;

}  // namespace dpsinter::cpu
