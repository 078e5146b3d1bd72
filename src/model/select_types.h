// A model for some of another's types.
#pragma once

#include <span>

#include "model/model.h"

namespace dpsinter {

// Type i of the result is type kept[i] of `model`. For atoms of those types the results are the
// same. It has no tables.
Model select_types(const Model& model, std::span<const std::size_t> kept);

}  // namespace dpsinter
