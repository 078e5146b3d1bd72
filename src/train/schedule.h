// The learning rate at each step.
#pragma once

#include "train/settings.h"

namespace dpsinter::train {

// For one rank, in a run of `steps` steps that count from 0.
double learning_rate(const RateSettings& rate, std::size_t steps, std::size_t step);

}  // namespace dpsinter::train
