#include "measure/matching.h"

#include <fmt/ranges.h>

#include <set>

#include "core/log.h"
#include "systems/read_system.h"

namespace dpsinter {

void match_to(const Model& model, System& system) {
  const bool named = !system.type_map.empty();
  match_types(system, model.type_map, model.ntypes());
  if (named != model.type_map.empty() || (!named && model.ntypes() == 1)) return;
  thread_local std::set<std::vector<std::string>> orders_shown;
  if (!orders_shown.insert(system.type_map).second) return;
  log_warning("{}: {} names no elements, so its types are taken to be {}", system.name,
              named ? "the model" : "it", fmt::join(system.type_map, " "));
}

System read_system_for(const Model& model, const std::string& name) {
  System system = read_system(name);
  match_to(model, system);
  return system;
}

std::vector<System> read_systems_for(const Model& model, const std::vector<std::string>& paths) {
  std::vector<System> systems;
  for (const std::string& path : paths) {
    for (const std::string& name : find_systems(path))
      systems.push_back(read_system_for(model, name));
  }
  return systems;
}

}  // namespace dpsinter
