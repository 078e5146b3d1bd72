// Fitting the constants of a head whose output is no energy.
#pragma once

#include "train/data_system.h"

namespace dpsinter::train {

// Gives a new property's head the deviation of the labels as its scale.
void fit_value_scale(Head& head, const Sample& frames);

// Changes the bias by least squares of the model's errors. A polarisability gets only a multiple of
// the unit matrix, and a dipole gets nothing, since any other constant would not rotate.
void fit_value_bias(Model& model, const FittingSettings& settings, const Sample& frames,
                    int threads);

}  // namespace dpsinter::train
