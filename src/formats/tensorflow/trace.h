// From a graph's nodes to a formula for the output of an atom of each type.
#pragma once

#include <functional>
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

struct Traced {
  // There is a term for each type, which is null for a type that has no output.
  std::vector<const Term*> outputs;
  // Takes a term of one type, and returns those that the other types have in its place, if any.
  std::function<std::vector<const Term*>(const Term*, std::size_t)> for_all_types;
};

// `path` is Graph::path_to() the output, which is a sum over atoms if it is `summed`. Fails, naming
// it, on the first node that is not understood in full.
Traced trace_outputs(const Graph& graph, std::span<const Node* const> path, bool summed,
                     Terms& terms);

}  // namespace dpsinter::tensorflow
