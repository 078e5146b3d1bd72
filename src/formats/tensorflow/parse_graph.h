// From the bytes of a graph file to its nodes. Only this part knows Protocol Buffers.
#pragma once

#include <string_view>
#include <vector>

#include "formats/tensorflow/graph.h"

namespace dpsinter::tensorflow {

bool starts_as_binary_graph(std::string_view bytes);
bool starts_as_text_graph(std::string_view bytes);

std::vector<Node> parse_nodes(std::string_view bytes);

}  // namespace dpsinter::tensorflow
