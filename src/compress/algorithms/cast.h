#pragma once

#include "compress/algorithm.h"

namespace dpsinter {

// Stores networks and tables in float32 or float64, which is then the precision that the model runs
// in. Statistics and energy biases stay float64, and float16 weights are not widened to float32.
std::unique_ptr<Algorithm> make_cast(DType precision);

}  // namespace dpsinter
