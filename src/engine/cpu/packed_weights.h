// A matrix of a fitting net, packed for the products of both passes.
#pragma once

#include <array>

#include "engine/cpu/storage.h"

namespace dpsinter::cpu {

// In a float32 run, a narrower type stays as narrow as it is stored.
template <typename T>
class PackedWeights {
 public:
  PackedWeights(const Kernels<T>& kernels, const Array& matrix);

  // c = a · this, and c = a · thisᵀ.
  void forward(Rows<T> a, Rows<T> c, std::size_t rows) const { multiply(false, a, c, rows); }
  void backward(Rows<T> a, Rows<T> c, std::size_t rows) const { multiply(true, a, c, rows); }

  std::size_t inputs() const { return inputs_; }
  std::size_t outputs() const { return outputs_; }
  std::size_t bytes() const { return packed_[0].size() + packed_[1].size(); }

 private:
  void multiply(bool transposed, Rows<T> a, Rows<T> c, std::size_t rows) const;

  const Kernels<T>* kernels_;
  std::size_t inputs_;
  std::size_t outputs_;
  DType dtype_;
  std::array<Buffer<char>, 2> packed_;  // As it is, and transposed.
  std::vector<float> scale_;
  std::vector<float> zero_point_;
};

}  // namespace dpsinter::cpu
