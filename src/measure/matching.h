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
// All the systems at each of the paths.
std::vector<System> read_systems_for(const Model& model, const std::vector<std::string>& paths);

}  // namespace dpsinter
