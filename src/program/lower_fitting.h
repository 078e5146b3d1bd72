// The fitting nets and the energy biases as operations.
#pragma once

#include "model/model.h"
#include "program/lower_descriptor.h"

namespace dpsinter::program {

struct LoweredFitting {
  Value atomic_energy;  // [atoms, 1] in float64
  Value by_descriptor;  // Its gradient by D.
};

// The first of `inputs` is D, and the next `appended` columns are the rest of the descriptor.
LoweredFitting lower_fitting(const Model& model, const Centres& centres,
                             const std::vector<Value>& inputs, std::int64_t appended);

}  // namespace dpsinter::program
