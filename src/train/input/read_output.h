// The keys of the input file that say what a model gives besides a short-range energy.
#pragma once

#include "train/input/section.h"
#include "train/settings.h"

namespace dpsinter::train {

// Reads the `type` of the section `fitting_net`, and the keys that only that type has.
void read_output(Section& section, FittingSettings& fitting);
ModifierSettings read_modifier(Section section);
// The fitting net's output is no energy.
LossSettings read_value_loss(Section section, const FittingSettings& fitting, Backend backend);

}  // namespace dpsinter::train
