// DeePMD-kit's loss of energies, forces, virials and atomic energies.
#pragma once

#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter::train {

std::unique_ptr<Loss> make_energy_loss(const LossSettings& settings);

// The sum of the atoms' energies, each times its factor if there are any.
double weighted_energy(const Result& result, std::span<const double> factors);

// Whether the loss has any term for a frame with these labels.
bool uses(const LossSettings& settings, const Labels& labels);

// Returns the names of the labels that the loss uses and none of `given` has.
std::vector<std::string_view> missing_labels(const LossSettings& settings,
                                             std::span<const Labels> given);

}  // namespace dpsinter::train
