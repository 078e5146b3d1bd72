// The nodes of a graph file as plain data, with no meaning given to them yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/array.h"

namespace dpsinter::tensorflow {

// docs/developers/readers.md states these limits.
namespace graph_limits {
inline constexpr std::size_t nodes = std::size_t{1} << 20;
inline constexpr std::size_t rank = 8;
inline constexpr int text_nesting = 64;
// Reading may take this many steps, each an operation on the atoms of one type.
inline constexpr std::size_t steps = std::size_t{1} << 22;
// Reading may make this many values, and `values_per_byte` more for each byte of the file.
inline constexpr std::size_t free_values = std::size_t{1} << 23;
inline constexpr std::size_t values_per_byte = 4;
}  // namespace graph_limits

using Shape = std::vector<std::size_t>;

enum class Element { unknown, float16, bfloat16, float32, float64, int32, int64, boolean, text };

// The narrowest type that holds every value of `element`.
DType dtype_holding(Element element);
// The nearest value of a floating-point `element`.
double round_to(Element element, double value);

// A constant as the file has it. Nothing has been checked.
struct StoredTensor {
  Element element = Element::unknown;
  std::vector<std::int64_t> dimensions;
  std::string content;         // Packed values, or the first string of a tensor of text.
  std::vector<double> listed;  // Without `content`: the first values, the last of which repeats.

  // Fails on a shape past the limits.
  Shape shape() const;
  // Every value, or just one where it stands for all.
  Array decode() const;
};

struct Attribute {
  double number = 0;  // An integer, a float or a flag.
  Element type = Element::unknown;
  std::string text;
  std::vector<std::int64_t> integers;
  std::unique_ptr<StoredTensor> tensor;
};

struct Node {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;  // Data only: edges that just order the work are left out.
  std::map<std::string, Attribute, std::less<>> attributes;

  // Fails if the node has none of that name.
  const Attribute& attribute(std::string_view key) const;
  double number_or(std::string_view key, double absent) const;
  // The value of a Const node.
  const StoredTensor& tensor() const;
};

// For messages: op "Tanh" at node "layer_0/Tanh".
std::string describe(const Node& node);

// An edge's source, which is written "name" or "name:output".
struct Edge {
  std::string_view node;
  std::int64_t output;  // Negative if it is no number.
};
Edge parse_edge(std::string_view input);

class Graph {
 public:
  // TensorFlow spells out tf.boolean_mask and tf.repeat in a dozen nodes each. The last of them
  // becomes one op, "BooleanMask" of (values, mask) or "Repeat" of (values, counts).
  explicit Graph(std::vector<Node> nodes);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  const std::vector<Node>& nodes() const { return nodes_; }
  const Node* find(std::string_view name) const;
  // The node that feeds input `index` of `node`.
  const Node& source(const Node& node, std::size_t index) const;

  // `root` and all that it depends on, each after its inputs. Fails on a cycle or a missing input.
  std::vector<const Node*> path_to(const Node& root) const;

  // The value of the Const node `name`, if there is one of that kind.
  std::optional<std::string> text(std::string_view name) const;
  std::optional<double> scalar(std::string_view name) const;

 private:
  void fuse_mask(Node& gather) const;

  std::vector<Node> nodes_;
  std::unordered_map<std::string_view, const Node*> by_name_;
};

}  // namespace dpsinter::tensorflow
