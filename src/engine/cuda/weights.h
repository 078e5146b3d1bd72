// A model's arrays on the device.
#pragma once

#include <map>

#include "core/array.h"
#include "engine/cuda/memory.h"

namespace dpsinter::cuda {

// Each is copied when it is first asked for, unless a learner has bound it to memory of its own.
template <typename T>
class Weights {
 public:
  explicit Weights(Device& device) : pool_(device) {}

  // `gradient` is null for an array that does not train.
  void bind(const Array& array, T* values, T* gradient) { bound_[&array] = {values, gradient}; }

  // Null for an empty one.
  T* of(const Array& array) {
    if (array.empty()) return nullptr;
    T*& values = bound_[&array].values;
    if (values == nullptr)
      values = pool_.next().copy_of(std::vector<T>(array.values.begin(), array.values.end()));
    return values;
  }
  const double* in_float64(const Array& array) {
    const double*& values = wide_[&array];
    if (values == nullptr) values = pool_.next().copy_of(array.values);
    return values;
  }
  T* gradient_of(const Array& array) const {
    const auto found = bound_.find(&array);
    return found == bound_.end() ? nullptr : found->second.gradient;
  }

 private:
  struct Bound {
    T* values = nullptr;
    T* gradient = nullptr;
  };

  Pool pool_;
  std::map<const Array*, Bound> bound_;
  std::map<const Array*, const double*> wide_;
};

}  // namespace dpsinter::cuda
