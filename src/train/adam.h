// The numbers that every weight shares in one step of Adam.
#pragma once

#include <cmath>

#include "engine/cpu/kernels.h"
#include "train/learner.h"

namespace dpsinter::train {

// Returns the factor that takes the sum of all ranks' gradients to their clipped mean. `square` is
// the squared length of that sum, or zero without `max_norm`.
inline double gradient_scale(const AdamStep& step, double square, int ranks) {
  const bool is_clipped = step.max_norm > 0 && std::sqrt(square) > ranks * step.max_norm;
  return is_clipped ? step.max_norm / std::sqrt(square) : 1.0 / ranks;
}

// As in TensorFlow, Adam adds ε before the bias is corrected. AdamW adds it afterwards.
template <typename T>
cpu::Adam<T> adam_of(const AdamStep& step, double square, int ranks) {
  const auto done = static_cast<double>(step.count);
  const double correction = std::sqrt(1 - std::pow(step.beta2, done));
  return {.scale = static_cast<T>(gradient_scale(step, square, ranks)),
          .first_share = static_cast<T>(1 - step.beta1),
          .second_share = static_cast<T>(1 - step.beta2),
          .rate = static_cast<T>(step.rate * correction / (1 - std::pow(step.beta1, done))),
          .epsilon = static_cast<T>(step.decoupled ? 1e-8 * correction : 1e-8),
          .penalty = static_cast<T>(step.decoupled ? 0 : step.weight_decay),
          .shrink = static_cast<T>(step.decoupled ? step.rate * step.weight_decay : 0)};
}

}  // namespace dpsinter::train
