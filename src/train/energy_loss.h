// DeePMD-kit's loss of energies, forces, virials and atomic energies.
#pragma once

#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter::train {

std::unique_ptr<Loss> make_energy_loss(const LossSettings& settings);

// Whether the loss has any term for a frame with these labels.
bool uses(const LossSettings& settings, const Labels& labels);

}  // namespace dpsinter::train
