#include "formats/tensorflow/graph.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

std::size_t packed_size(Element element) {
  switch (element) {
    case Element::boolean:
      return 1;
    case Element::float16:
    case Element::bfloat16:
      return 2;
    case Element::float32:
    case Element::int32:
      return 4;
    default:
      return 8;
  }
}

template <typename Packed, typename Convert>
std::vector<double> unpack(std::string_view bytes, Convert convert) {
  std::vector<double> values(bytes.size() / sizeof(Packed));
  for (std::size_t index = 0; index < values.size(); ++index) {
    Packed packed;
    std::memcpy(&packed, bytes.data() + index * sizeof(Packed), sizeof(Packed));
    values[index] = convert(packed);
  }
  return values;
}

std::vector<double> unpack(Element element, std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  const auto widen = [](auto value) { return static_cast<double>(value); };
  switch (element) {
    case Element::boolean:
      return unpack<std::uint8_t>(bytes, widen);
    case Element::int32:
      return unpack<std::int32_t>(bytes, widen);
    case Element::int64:
      return unpack<std::int64_t>(bytes, widen);
    case Element::bfloat16:
      return unpack<std::uint16_t>(
          bytes, [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    default:
      return decode(dtype_holding(element), bytes);
  }
}

const StoredTensor* constant_of(const Node* node) {
  if (node == nullptr || node->op != "Const") return nullptr;
  const auto value = node->attributes.find("value");
  return value == node->attributes.end() ? nullptr : value->second.tensor.get();
}

}  // namespace

DType dtype_holding(Element element) {
  if (element == Element::float16) return DType::float16;
  if (element == Element::float32 || element == Element::bfloat16) return DType::float32;
  return DType::float64;
}

double round_to(Element element, double value) {
  value = dpsinter::round_to(dtype_holding(element), value);
  if (element != Element::bfloat16 || !std::isfinite(value)) return value;
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + 0x7fff + ((bits >> 16) & 1)) & 0xffff0000);
}

Shape StoredTensor::shape() const {
  if (dimensions.size() > graph_limits::rank) {
    fail("a constant has {} axes, past the limit of {}", dimensions.size(), graph_limits::rank);
  }
  Shape shape;
  for (const std::int64_t size : dimensions) {
    if (size < 0) fail("a constant has an axis of length {}", size);
    shape.push_back(size);
  }
  element_count(shape, model_limits::values);
  return shape;
}

Array StoredTensor::decode() const {
  if (element == Element::unknown || element == Element::text) {
    fail("a constant is not of a supported numeric type");
  }
  const std::size_t count = element_count(shape(), model_limits::values);
  if (!content.empty()) {
    if (content.size() != count * packed_size(element)) {
      fail("a constant of shape {} holds {} bytes", describe_shape(shape()), content.size());
    }
    return Array::of(unpack(element, content), dtype_holding(element));
  }
  if (listed.size() > count) {
    fail("a constant of shape {} lists {} values", describe_shape(shape()), listed.size());
  }
  std::vector<double> values = listed;
  if (values.empty()) values.push_back(0);
  if (values.size() > 1) values.resize(count, listed.back());
  return Array::of(std::move(values), dtype_holding(element));
}

const Attribute& Node::attribute(std::string_view key) const {
  const auto found = attributes.find(key);
  if (found == attributes.end()) fail("the attribute {} is missing", quote(key));
  return found->second;
}

double Node::number_or(std::string_view key, double absent) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? absent : found->second.number;
}

const StoredTensor& Node::tensor() const {
  const StoredTensor* value = constant_of(this);
  if (value == nullptr) fail("a constant has no value");
  return *value;
}

std::string describe(const Node& node) {
  return fmt::format("op {} at node {}", quote(node.op), quote(node.name));
}

Edge parse_edge(std::string_view input) {
  const std::size_t colon = input.rfind(':');
  if (colon == std::string_view::npos) return {input, 0};
  return {input.substr(0, colon), to_integer(input.substr(colon + 1)).value_or(-1)};
}

Graph::Graph(std::vector<Node> nodes) : nodes_(std::move(nodes)) {
  for (const Node& node : nodes_) {
    if (!by_name_.emplace(node.name, &node).second) {
      fail("the graph is corrupt: two nodes are named {}", quote(node.name));
    }
  }
  for (Node& node : nodes_) {
    if (node.op == "GatherV2") fuse_mask(node);
  }
}

void Graph::fuse_mask(Node& gather) const {
  // Returns the node's input if that is the op, and takes null, so that calls chain.
  const auto input = [&](const Node* node, std::size_t index, std::string_view op) -> const Node* {
    if (node == nullptr || index >= node->inputs.size()) return nullptr;
    const Node* found = find(parse_edge(node->inputs[index]).node);
    return found != nullptr && found->op == op && !found->inputs.empty() ? found : nullptr;
  };
  const Node* values = input(&gather, 0, "Reshape");
  const Node* mask = input(input(input(&gather, 1, "Squeeze"), 0, "Where"), 0, "Reshape");
  if (values == nullptr || mask == nullptr) return;
  const Node* repeated = input(input(values, 0, "Tile"), 0, "ExpandDims");
  const Node* below = input(mask, 0, "Less");
  const Node* counts = input(input(input(below, 1, "Cast"), 0, "ExpandDims"), 0, "BroadcastTo");
  if (const Node* cast = input(counts, 0, "Cast")) counts = cast;
  const bool repeats =
      repeated != nullptr && counts != nullptr && input(below, 0, "Range") != nullptr;
  gather.op = repeats ? "Repeat" : "BooleanMask";
  gather.inputs = {(repeats ? repeated : values)->inputs[0], (repeats ? counts : mask)->inputs[0]};
}

const Node* Graph::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

const Node& Graph::source(const Node& node, std::size_t index) const {
  if (index >= node.inputs.size()) fail("the graph is corrupt: {} lacks an input", describe(node));
  const Node* found = find(parse_edge(node.inputs[index]).node);
  if (found == nullptr) {
    fail("the graph is cut short or corrupt: node {} needs {}, which is missing", quote(node.name),
         quote(node.inputs[index]));
  }
  return *found;
}

std::vector<const Node*> Graph::path_to(const Node& root) const {
  enum class State : std::uint8_t { unseen, open, done };
  std::vector<State> states(nodes_.size(), State::unseen);
  const auto state = [&](const Node& node) -> State& { return states[&node - nodes_.data()]; };

  std::vector<const Node*> path;
  std::vector<std::pair<const Node*, std::size_t>> stack = {{&root, 0}};
  state(root) = State::open;
  while (!stack.empty()) {
    auto& [node, next_input] = stack.back();
    if (next_input == node->inputs.size()) {
      state(*node) = State::done;
      path.push_back(node);
      stack.pop_back();
      continue;
    }
    const Node& input = source(*node, next_input++);
    if (state(input) == State::open) fail("the graph has a cycle through {}", describe(input));
    if (state(input) == State::unseen) {
      state(input) = State::open;
      stack.emplace_back(&input, 0);
    }
  }
  return path;
}

std::optional<std::string> Graph::text(std::string_view name) const {
  const StoredTensor* tensor = constant_of(find(name));
  if (tensor == nullptr || tensor->element != Element::text) return std::nullopt;
  return tensor->content;
}

std::optional<double> Graph::scalar(std::string_view name) const {
  const StoredTensor* tensor = constant_of(find(name));
  if (tensor == nullptr || tensor->element == Element::text || !tensor->dimensions.empty()) {
    return std::nullopt;
  }
  return with_context(name, [&] { return tensor->decode()[0]; });
}

}  // namespace dpsinter::tensorflow
