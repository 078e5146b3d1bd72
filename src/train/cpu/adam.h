// Adam over a run of weights.
#pragma once

#include <cmath>
#include <limits>

#include "train/learner.h"

namespace dpsinter::train {

// With the gradient times `scale`. As in TensorFlow, ε is added before the bias is corrected.
template <typename T>
void adam(const AdamStep& step, double scale, std::size_t count, const T* __restrict gradient,
          T* __restrict first, T* __restrict second, T* __restrict weights) {
  const auto done = static_cast<double>(step.count);
  const auto rate = static_cast<T>(step.rate * std::sqrt(1 - std::pow(step.beta2, done)) /
                                   (1 - std::pow(step.beta1, done)));
  const auto first_share = static_cast<T>(1 - step.beta1);
  const auto second_share = static_cast<T>(1 - step.beta2);
  const auto factor = static_cast<T>(scale);
  // The moments of a weight with no gradient would decay into the subnormal numbers, which are
  // slow.
  constexpr T floor = std::numeric_limits<T>::min() * T{1e8};
  for (std::size_t i = 0; i < count; ++i) {
    const T g = factor * gradient[i];
    first[i] += first_share * (g + floor - first[i]);
    second[i] += second_share * (g * g + floor - second[i]);
    weights[i] -= rate * first[i] / (std::sqrt(second[i]) + T{1e-8});
  }
}

}  // namespace dpsinter::train
