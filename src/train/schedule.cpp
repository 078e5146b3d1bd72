#include "train/schedule.h"

#include <cmath>
#include <numbers>

namespace dpsinter::train {
namespace {

// `done` goes from 0 at the start of the decay to 1 at its end.
double decayed(const RateSettings& rate, RateSettings::FinalDecay::Shape shape, double done) {
  using enum RateSettings::FinalDecay::Shape;
  if (shape == inverse_linear) return 1 / (done / rate.stop + (1 - done) / rate.start);
  const double left = shape == linear ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2;
  return rate.stop + (rate.start - rate.stop) * left;
}

}  // namespace

double learning_rate(const RateSettings& rate, std::size_t steps, std::size_t step) {
  if (step < rate.warmup_steps) {
    const double done = static_cast<double>(step) / static_cast<double>(rate.warmup_steps);
    return rate.start * (rate.warmup_factor + (1 - rate.warmup_factor) * done);
  }
  const std::size_t length = steps - rate.warmup_steps;
  const auto since = static_cast<double>(step - rate.warmup_steps);
  if (length == 0) return rate.start;
  const auto end = static_cast<double>(length);
  if (rate.cosine)
    return decayed(rate, RateSettings::FinalDecay::Shape::cosine, std::min(since / end, 1.0));
  if (const auto& decay = rate.final_decay) {
    const double span = std::clamp(std::floor(decay->share * static_cast<double>(steps)), 1.0, end);
    return decayed(rate, decay->shape, std::clamp((since - (end - span)) / span, 0.0, 1.0));
  }
  // As in DeePMD-kit, stairs as long as the whole run are made shorter.
  std::size_t stair = rate.decay_steps;
  if (!rate.decay_rate && stair >= length) stair = length / 10 > 100 ? 100 : length / 100 + 1;
  const double factor = rate.decay_rate.value_or(
      std::pow(std::max(rate.stop, 1e-10) / rate.start, static_cast<double>(stair) / end));
  const double stairs = since / static_cast<double>(stair);
  return std::max(rate.start * std::pow(factor, rate.smooth ? stairs : std::floor(stairs)),
                  rate.stop);
}

}  // namespace dpsinter::train
