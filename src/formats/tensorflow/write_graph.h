// Putting a model's parameters into a graph of the same shape.
#pragma once

#include <string>
#include <string_view>

#include "model/model.h"

namespace dpsinter {

// The binary graph `raw` with new values in the constants that hold parameters, and no other
// change. `model` is transfer_parameters() into that graph's model. The net of a type embedding is
// in no Model, so it is taken by name from `old`, which is the graph that `model` came from, or
// empty. Fails unless the result is `model`, but for the rounding of its values and for its
// `default_fparam`.
std::string write_into_graph(const Model& model, std::string_view raw, std::string_view old);

}  // namespace dpsinter
