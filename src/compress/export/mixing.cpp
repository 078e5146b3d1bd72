#include "compress/export/mixing.h"

#include <algorithm>
#include <cmath>

#include "compress/channels.h"
#include "compress/narrowing.h"
#include "core/progress.h"
#include "program/lower.h"

namespace dpsinter {
namespace {

constexpr double mixed_force_aim = 2.5e-3;  // In eV/Å, RMS.
constexpr double mixed_energy_aim = 5e-4;   // In eV per atom.

std::vector<program::Range> measure_ranges(const program::Program& graph,
                                           const TrialFrames& trial) {
  std::vector<bool> wanted(graph.nodes.size());
  for (std::size_t id = 0; id < wanted.size(); ++id) {
    if (graph.nodes[id].op != program::Op::matmul) continue;
    wanted[id] = wanted[graph.nodes[id].operands[0]] = wanted[graph.nodes[id].operands[1]] = true;
  }
  std::vector<program::Range> ranges(wanted.size());
  for (const std::vector<Frame>* frames : {&trial.tuning, &trial.dimers}) {
    for (const Frame& frame : *frames) {
      program::interpret(graph, trial.layout, frame, [&](std::size_t id, auto values) {
        if (wanted[id]) ranges[id].add(values, frames == &trial.tuning);
      });
    }
  }
  return ranges;
}

// The same layer of every type's network is tried as one.
std::string layer_group(const std::string& name) {
  const std::size_t layer = name.find(".layer.");
  if (layer == std::string::npos) return name;
  return name.substr(0, name.rfind('.', layer - 1)) + name.substr(layer);
}

}  // namespace

Model with_narrow_weights(Model model, const std::set<std::string>& narrow) {
  const auto rounds = [&](const std::string& name, const Array& array) {
    return narrow.contains(name) && array.dtype >= DType::float32;
  };
  for_each_hidden_matrix(model, [&](const HiddenMatrix& matrix) {
    if (rounds(matrix.name, matrix.array)) merge_twins(matrix.array, matrix.twins);
  });
  bool outdated = false;
  for_each_array(model, [&](const std::string& name, Role, Array& array) {
    if (!rounds(name, array)) return;
    array.cast(DType::float16);
    outdated |= name.starts_with("descriptor.");
  });
  for (TypePair& pair : model.blocks[0].pairs) {
    if (outdated) pair.table.reset();
  }
  return model;
}

program::Program mixed_program(const Model& model, const Mixing& mixing) {
  return program::narrowed(program::lower(model), mixing.products, mixing.narrow);
}

Mixing choose_mixing(const Model& model, const TrialFrames& trial) {
  const program::Program plain = program::lower(model);
  Mixing mixing{program::scale_products(plain, measure_ranges(plain, trial))};
  for (const program::Product& product : mixing.products) {
    if (!product.scaling) mixing.wide[product.name] = "its range";
  }
  std::map<std::string, std::set<std::string>> groups;
  for (const program::Product& product : mixing.products) {
    if (mixing.wide.contains(product.name)) continue;
    mixing.narrow.insert(product.name);
    groups[layer_group(product.name)].insert(product.name);
  }
  // Above 1 where it misses an aim.
  const auto cost = [&](const std::set<std::string>& names) -> double {
    const auto graph = mixed_program(with_narrow_weights(model, names), {mixing.products, names});
    const std::optional<Errors> errors = errors_of(graph, trial, trial.tuning);
    if (!errors) return INFINITY;
    return std::max(errors->force.rmse() / mixed_force_aim,
                    errors->energy_per_atom.rmse() / mixed_energy_aim);
  };
  if (cost(mixing.narrow) <= 1) return mixing;

  std::multimap<double, std::string, std::greater<>> costliest;
  Progress progress("trying each layer in float16", groups.size());
  for (const auto& [group, names] : groups) {
    costliest.emplace(cost(names), group);
    progress.advance();
  }
  for (auto entry = costliest.begin(); entry != costliest.end();) {
    for (const std::string& name : groups[entry->second]) {
      mixing.narrow.erase(name);
      mixing.wide[name] = "its error";
    }
    if (++entry != costliest.end() && entry->first <= 1 && cost(mixing.narrow) <= 1) break;
  }
  return mixing;
}

}  // namespace dpsinter
