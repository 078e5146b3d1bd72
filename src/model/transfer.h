// Copying the parameters of one model into another of the same shape.
#pragma once

#include "model/model.h"

namespace dpsinter {

// `raw` with the arrays, statistics and energy biases of `old`, each array in the type that `raw`
// has for it. It has no tables. Fails, naming the parameter and both shapes, where the two differ.
Model transfer_parameters(Model old, Model raw);

}  // namespace dpsinter
