// DeePMD-kit's losses of tensors, densities of states and properties.
#pragma once

#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter::train {

std::unique_ptr<Loss> make_value_loss(const LossSettings::Values& settings, const Head& head);

}  // namespace dpsinter::train
