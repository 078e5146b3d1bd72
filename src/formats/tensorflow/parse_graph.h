// From the bytes of a graph file to its nodes. Only this part knows Protocol Buffers.
#pragma once

#include <string_view>
#include <vector>

#include "formats/tensorflow/graph.h"

namespace dpsinter::tensorflow {

bool starts_as_binary_graph(std::string_view bytes);
bool starts_as_text_graph(std::string_view bytes);

std::vector<Node> parse_nodes(std::string_view bytes);

// The graph in a checkpoint's `.meta` file.
std::string_view graph_in_meta(std::string_view bytes);

// One value of a checkpoint's index.
struct BundleEntry {
  StoredTensor tensor;  // Without its content.
  int shard;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint32_t masked_crc;
};
BundleEntry parse_bundle_entry(std::string_view bytes);

// A binary graph with new packed values for the Const nodes of these names. All else stays as it
// is.
std::string replace_constants(std::string_view bytes,
                              const std::map<std::string, std::string>& contents);

}  // namespace dpsinter::tensorflow
