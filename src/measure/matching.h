// Systems in the type numbers of a model.
#pragma once

#include <map>
#include <string>

#include "model/model.h"
#include "systems/frame.h"

namespace dpsinter {

// Renumbers the system's types to the model's. Warns, once for each order, where only one of them
// has names.
void match_to(const Model& model, System& system);
// This form serves a model that is not built yet, and takes its `type_map` and its `ntypes`.
void match_to(const std::vector<std::string>& type_map, std::size_t ntypes, System& system);

// A model with no names takes the types of each system by number. This makes sure that a number
// then means one element in all the systems of a command.
class TypeOrder {
 public:
  // Call it before match_to().
  void check(const Model& model, const System& system);
  void check(const std::vector<std::string>& type_map, std::size_t ntypes, const System& system);

 private:
  std::map<std::size_t, std::pair<std::string, std::string>> seen_;  // An element, and its system.
};

// Labels that are not finite are left out, with a warning.
System read_system_for(const Model& model, const std::string& name, TypeOrder& order);
// All the systems at each of the paths.
std::vector<System> read_systems_for(const Model& model, const std::vector<std::string>& paths);

}  // namespace dpsinter
