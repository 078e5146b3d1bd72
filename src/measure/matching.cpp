#include "measure/matching.h"

#include <fmt/ranges.h>

#include <set>

#include "core/error.h"
#include "core/log.h"
#include "systems/read_system.h"
#include "systems/unknown_labels.h"

namespace dpsinter {

void match_to(const Model& model, System& system) {
  match_to(model.type_map, model.ntypes, system);
}

void match_to(const std::vector<std::string>& type_map, std::size_t ntypes, System& system) {
  const bool named = !system.type_map.empty();
  match_types(system, type_map, ntypes);
  if (named != type_map.empty() || (!named && ntypes == 1)) return;
  thread_local std::set<std::vector<std::string>> orders_shown;
  if (!orders_shown.insert(system.type_map).second) return;
  log_warning("{}: {} names no elements, so its types are taken to be {}", system.name,
              named ? "the model" : "it", fmt::join(system.type_map, " "));
}

void TypeOrder::check(const Model& model, const System& system) {
  check(model.type_map, model.ntypes, system);
}

void TypeOrder::check(const std::vector<std::string>& type_map, std::size_t ntypes,
                      const System& system) {
  if (!type_map.empty() || ntypes == 1 || !system.numbered) return;
  constexpr std::string_view remedy =
      "give the model names with \"dpsinter convert-from --name-types\"";
  const std::vector<std::string>& names = system.type_map;
  if (!names.empty() && names.size() < ntypes) {
    fail("{}: it names only {}, and the model has {} types with no names; {}", system.name,
         fmt::join(names, " "), ntypes, remedy);
  }
  std::vector<bool> used(names.size());
  for (const Frame& frame : system.frames) {
    for (const int type : frame.types) {
      if (type != virtual_type && !names.empty()) used.at(type) = true;
    }
  }
  for (std::size_t type = 0; type < names.size(); ++type) {
    if (!used[type]) continue;
    const auto& [element, source] = seen_.try_emplace(type, names[type], system.name).first->second;
    if (element != names[type]) {
      fail("{}: its type {} is {}, but that of {} is {}, and the model has no names; {}",
           system.name, type, names[type], source, element, remedy);
    }
  }
}

System read_system_for(const Model& model, const std::string& name, TypeOrder& order) {
  System system = read_system(name);
  order.check(model, system);
  match_to(model, system);
  warn_of_unknown_labels(system);
  for (Frame& frame : system.frames) frame.labels = known_labels(frame);
  return system;
}

std::vector<System> read_systems_for(const Model& model, const std::vector<std::string>& paths) {
  std::vector<System> systems;
  TypeOrder order;
  for (const std::string& path : paths) {
    for (const std::string& name : find_systems(path))
      systems.push_back(read_system_for(model, name, order));
  }
  return systems;
}

}  // namespace dpsinter
