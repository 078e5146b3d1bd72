#include "train/schedule.h"

#include <cmath>
#include <numbers>

namespace dpsinter::train {

double learning_rate(const RateSettings& rate, std::size_t steps, std::size_t step) {
  if (step < rate.warmup_steps) {
    const double done = static_cast<double>(step) / static_cast<double>(rate.warmup_steps);
    return rate.start * (rate.warmup_factor + (1 - rate.warmup_factor) * done);
  }
  const std::size_t length = steps - rate.warmup_steps;
  const auto since = static_cast<double>(step - rate.warmup_steps);
  if (length == 0) return rate.start;
  if (rate.cosine) {
    const double angle = std::numbers::pi * std::min(since / static_cast<double>(length), 1.0);
    return rate.stop + (rate.start - rate.stop) * (1 + std::cos(angle)) / 2;
  }
  // As in DeePMD-kit, stairs as long as the whole run are made shorter.
  std::size_t stair = rate.decay_steps;
  if (!rate.decay_rate && stair >= length) stair = length / 10 > 100 ? 100 : length / 100 + 1;
  const double factor =
      rate.decay_rate.value_or(std::pow(std::max(rate.stop, 1e-10) / rate.start,
                                        static_cast<double>(stair) / static_cast<double>(length)));
  const double stairs = since / static_cast<double>(stair);
  return std::max(rate.start * std::pow(factor, rate.smooth ? stairs : std::floor(stairs)),
                  rate.stop);
}

}  // namespace dpsinter::train
