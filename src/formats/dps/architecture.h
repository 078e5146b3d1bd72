// Everything in a model but its arrays, as JSON text. docs/developers/dps.md describes the fields.
#pragma once

#include <string>
#include <string_view>

#include "model/model.h"

namespace dpsinter::dps {

std::string write_architecture(const Model& model);

// A model whose arrays are all still empty.
Model read_architecture(std::string_view text);

}  // namespace dpsinter::dps
