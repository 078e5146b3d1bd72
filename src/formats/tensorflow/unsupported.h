// Naming the kinds of model that are not read, in the words of DeePMD-kit's input.
#pragma once

#include <span>

#include "formats/tensorflow/graph.h"
#include "model/head.h"

namespace dpsinter::tensorflow {

// DeePMD-kit 0.x gave this name to the node that later versions call o_energy.
inline constexpr std::string_view energy_of_version_0 = "energy_test";

struct OutputNode {
  const Node* node;
  Head::Kind kind = Head::Kind::energy;
  bool summed = false;  // The node is a sum over the atoms, as an energy and `global_polar` are.
};

// Returns the node of the total energy, or that of the atoms' values. Fails unless the graph is a
// frozen model of a kind that is read. The names of a model inside another have a `prefix`.
OutputNode find_output(const Graph& graph, const std::string& prefix = "");

// For a `path` that could not be read: fails with the name of its feature, if it is a known one.
void refuse_by_name(std::span<const Node* const> path);

// Fails if the graph adds anything to the forces or the virial that follow from its descriptor.
void check_derivatives(const Graph& graph);

}  // namespace dpsinter::tensorflow
