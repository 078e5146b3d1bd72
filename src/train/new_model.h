// A model with random weights.
#pragma once

#include "model/model.h"
#include "train/settings.h"

namespace dpsinter::train {

// Every descriptor must have its family and its `sel`. The statistics, the scaling of parameters
// and the energy bias are left for the data to set. Parts with no seed of their own use `seed`.
Model new_model(const ModelSettings& settings, std::size_t ntypes, std::uint64_t seed);

// Returns a head with no nets.
Head new_output(const ModelSettings& settings, std::size_t ntypes);

// Gives a trained model a head with random weights, and parameters that are not yet scaled.
void renew_head(Model& model, const ModelSettings& settings, std::uint64_t seed);

// Fails if the input excludes a type that is not one of the `ntypes`.
void require_excluded_types(const ModelSettings& settings, std::size_t ntypes);

}  // namespace dpsinter::train
