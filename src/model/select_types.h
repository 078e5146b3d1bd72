// A model for some of another's types.
#pragma once

#include <span>

#include "model/model.h"

namespace dpsinter {

// Type i of the result is type kept[i] of `model`. For atoms of those types the results are the
// same. It has no tables.
Model select_types(const Model& model, std::span<const std::size_t> kept);

// The type of each element. Fails on one that the model lacks.
std::vector<std::size_t> types_named(const Model& model, const std::vector<std::string>& names);

}  // namespace dpsinter
