// Frozen TensorFlow graphs of DeePMD-kit, binary (.pb) or text (.pbtxt).
#pragma once

#include <string_view>

#include "model/model.h"

namespace dpsinter {

// Whether `bytes`, a whole file, starts as a graph does.
bool looks_like_graph(std::string_view bytes);

// Returns a valid model, or fails with the cause. The caller names the file.
Model read_graph(std::string_view bytes);

namespace tensorflow {

class Graph;

// The same for nodes that came from files of this size.
Model read_model(const Graph& graph, std::size_t file_bytes);

}  // namespace tensorflow

}  // namespace dpsinter
