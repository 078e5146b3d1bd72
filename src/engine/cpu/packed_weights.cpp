#include "engine/cpu/packed_weights.h"

namespace dpsinter::cpu {

template <typename T>
PackedWeights<T>::PackedWeights(const Kernels<T>& kernels, const Array& matrix)
    : kernels_(&kernels),
      inputs_(matrix.shape[0]),
      outputs_(matrix.shape[1]),
      dtype_(sizeof(T) == 4 ? std::min(matrix.dtype, DType::float32) : DType::float64),
      scale_(matrix.grid.scale.begin(), matrix.grid.scale.end()),
      zero_point_(matrix.grid.zero_point.begin(), matrix.grid.zero_point.end()) {
  const std::size_t width = 2 * kernels.lanes;
  scale_.resize(round_up(outputs_, width));
  zero_point_.resize(scale_.size());
  const std::vector<double> codes = dtype_ == DType::int8 ? matrix.codes() : std::vector<double>();
  const std::vector<double>& values = codes.empty() ? matrix.values : codes;
  for (const bool transposed : {false, true}) {
    const std::size_t depth = transposed ? outputs_ : inputs_;
    const std::size_t columns = transposed ? inputs_ : outputs_;
    Buffer<char>& packed = packed_[transposed ? 1 : 0];
    packed.reserve(round_up(columns, width) * depth * size_of(dtype_));
    for (std::size_t first = 0; first < columns; first += width) {
      // The padding of a transposed int8 matrix must stand for zero too.
      std::vector<double> panel(depth * width);
      for (std::size_t k = 0; k < depth; ++k) {
        double* row = &panel[k * width];
        if (transposed && dtype_ == DType::int8) std::fill_n(row, width, zero_point_[k]);
        for (std::size_t i = first; i < std::min(first + width, columns); ++i)
          row[i - first] = values[transposed ? i * outputs_ + k : k * outputs_ + i];
      }
      const std::string bytes = encode(dtype_, panel);
      packed.insert(packed.end(), bytes.begin(), bytes.end());
    }
  }
}

template <typename T>
void PackedWeights<T>::multiply(bool transposed, Rows<T> a, Rows<T> c, std::size_t rows) const {
  const char* packed = packed_[transposed ? 1 : 0].data();
  const std::size_t depth = transposed ? outputs_ : inputs_;
  Product<T> product{a,     reinterpret_cast<const T*>(packed), c,    rows,
                     depth, transposed ? inputs_ : outputs_,    depth};
  if (dtype_ < DType::float32)
    product.narrow = {dtype_, packed, scale_.data(), zero_point_.data(), transposed};
  kernels_->multiply(product);
}

template class PackedWeights<float>;
template class PackedWeights<double>;

}  // namespace dpsinter::cpu
