// Naming the kinds of model that are not read, in the words of DeePMD-kit's input.
#pragma once

#include <span>

#include "formats/tensorflow/graph.h"

namespace dpsinter::tensorflow {

// DeePMD-kit 0.x gave this name to the node that later versions call o_energy.
inline constexpr std::string_view energy_of_version_0 = "energy_test";

// The node of the total energy. Fails unless the graph is a frozen energy model, and unless that
// node is the whole of its energy: DeePMD-kit applies some parts outside it.
const Node& find_energy(const Graph& graph);

// For a `path` that could not be read: fails with the name of its feature, if it is a known one.
void refuse_by_name(std::span<const Node* const> path);

// Fails if the graph adds anything to the forces or the virial that follow from its descriptor.
void check_derivatives(const Graph& graph);

}  // namespace dpsinter::tensorflow
