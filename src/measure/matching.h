// Systems in the type numbers of a model.
#pragma once

#include <string>

#include "model/model.h"
#include "systems/frame.h"

namespace dpsinter {

// Renumbers the system's types to the model's. Warns, once for each order, where only one of them
// has names.
void match_to(const Model& model, System& system);
System read_system_for(const Model& model, const std::string& name);

}  // namespace dpsinter
