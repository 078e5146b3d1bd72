// Fitting the energy bias to the data of a run.
#pragma once

#include "train/data_set.h"

namespace dpsinter::train {

// To a few frames of each system, weighted as the loss weighs them. Logs the result.
void refit_bias(Model& model, const Settings& settings, const DataSet& data, bool keep_atom_ener,
                int threads);

// The same, but the model's `new_types` take up the error first, so that the others move only by
// what is then left. The `fixed_types` keep their bias.
void refit_bias_for_finetune(Model& model, const Settings& settings, const DataSet& data,
                             const std::vector<std::size_t>& new_types,
                             const std::vector<std::size_t>& fixed_types, int threads);

}  // namespace dpsinter::train
