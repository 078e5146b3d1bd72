// The numbers that every weight shares in one step of Adam.
#pragma once

#include <cmath>

#include "engine/cpu/kernels.h"
#include "train/learner.h"

namespace dpsinter::train {

// `square` is the squared length of the sum of all ranks' gradients, or zero without `max_norm`. As
// in TensorFlow, ε is added before the bias is corrected.
template <typename T>
cpu::Adam<T> adam_of(const AdamStep& step, double square, int ranks) {
  double scale = 1.0 / ranks;
  if (step.max_norm > 0 && scale * std::sqrt(square) > step.max_norm)
    scale = step.max_norm / std::sqrt(square);
  const auto done = static_cast<double>(step.count);
  const double rate =
      step.rate * std::sqrt(1 - std::pow(step.beta2, done)) / (1 - std::pow(step.beta1, done));
  return {static_cast<T>(scale), static_cast<T>(1 - step.beta1), static_cast<T>(1 - step.beta2),
          static_cast<T>(rate), T{1e-8}};
}

}  // namespace dpsinter::train
