// Fitting a trained model to an input file that goes on training it.
#pragma once

#include <functional>

#include "model/model.h"
#include "train/settings.h"

namespace dpsinter::train {

// The model with the input's types, in their order. Its tables are kept.
Model with_type_map(Model model, const std::vector<std::string>& names);

// The first of the input's settings that the model does not have, in words.
std::optional<std::string> first_difference(const ModelSettings& settings, const Model& model);

// The other keys that describe something else than the model. A back end can have its own form of
// these, so they are no reason to refuse it.
std::vector<std::string> lesser_differences(const ModelSettings& settings, const Model& model);

// Whether the input's `trainable` flags let an array train, by its name.
std::function<bool(const std::string&)> trainable_arrays(const ModelSettings& settings,
                                                         const Model& model);

}  // namespace dpsinter::train
