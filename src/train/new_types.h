// Giving a trained model elements that it was not trained on.
#pragma once

#include "model/model.h"
#include "train/data_system.h"

namespace dpsinter::train {

// The places in `names` of the elements that the model lacks. None if it names no elements.
std::vector<std::size_t> new_types(const Model& model, const std::vector<std::string>& names);

// The model with the new elements of `names` after its own. Their type embeddings are random, and
// their energy bias is zero. Fails unless all types share the model's nets.
Model with_new_types(const Model& model, const std::vector<std::string>& names, std::uint64_t seed);

// Sets the input statistics of the centres of `types`. The other types keep theirs.
void fit_new_statistics(Model& model, std::span<const std::size_t> types, const Sample& sample);

}  // namespace dpsinter::train
