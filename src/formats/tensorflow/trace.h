// From a graph's nodes to a formula for the energy of an atom of each type.
#pragma once

#include <span>
#include <vector>

#include "formats/tensorflow/terms.h"

namespace dpsinter::tensorflow {

// The ops that make an environment matrix. A radial one has only x, and all types share the slots
// of a pooled one.
bool is_environment(const Node& node);
bool is_radial(const Node& node);
bool is_pooled(const Node& node);
// Its `sel`, within the limits.
std::vector<std::size_t> read_sel(const Node& environment);

// `path` is Graph::path_to() the total energy. Fails, naming it, on the first node that is not
// understood in full.
std::vector<const Term*> trace_atomic_energies(const Graph& graph,
                                               std::span<const Node* const> path, Terms& terms);

}  // namespace dpsinter::tensorflow
