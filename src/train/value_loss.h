// DeePMD-kit's losses of tensors, densities of states and properties.
#pragma once

#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter::train {

std::unique_ptr<Loss> make_value_loss(const LossSettings::Values& settings, const Head& head);

// These are as for the loss of energies.
bool uses(const LossSettings::Values& settings, const Labels& labels);
std::vector<std::string_view> missing_labels(const LossSettings::Values& settings,
                                             std::span<const Labels> given);

}  // namespace dpsinter::train
