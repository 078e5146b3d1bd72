#include "formats/tensorflow/parse_graph.h"

#include <dpsinter_graph.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/text.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

namespace protobuf = google::protobuf;
namespace schema = graph_schema;

// The tags of fields 1 and 2 when they are preceded by their length.
constexpr std::uint32_t first_field = 0x0a;
constexpr std::uint32_t second_field = 0x12;

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

std::string_view skip_blanks_and_comments(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with('#')) return text;
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
}

protobuf::io::CodedInputStream stream_of(std::string_view bytes) {
  const auto size = static_cast<int>(std::min(bytes.size(), model_limits::file_bytes));
  return protobuf::io::CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()), size);
}

void check_node_count(std::size_t count) {
  if (count > graph_limits::nodes) {
    fail("the graph has more nodes than the limit of {}", graph_limits::nodes);
  }
}

void parse_binary(std::string_view bytes, schema::Graph& graph) {
  // A node takes far more memory than file, so they are counted first.
  protobuf::io::CodedInputStream stream = stream_of(bytes);
  int length = 0;
  for (std::size_t count = 1; stream.ReadTag() == first_field; ++count) {
    if (!stream.ReadVarintSizeAsInt(&length) || !stream.Skip(length)) break;
    check_node_count(count);
  }
  if (!graph.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail("the graph is cut short or corrupt");
  }
}

// Keeps the first error. Without a collector, protobuf prints errors and warnings itself.
class FirstError final : public protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view cause) override {
#else
  void AddError(int line, int /*column*/, const std::string& cause) override {
#endif
    if (message.empty()) message = fmt::format("line {}: {}", line + 1, quote(std::string(cause)));
  }

  std::string message;
};

// The text parser skips unknown fields, but not unknown values of an enumeration. This overwrites
// the names of element types that the schema lacks with the number of DT_INVALID, and counts nodes.
void prepare_text(std::string& text) {
  std::size_t nodes = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char first = text[at];
    const std::size_t start = at++;
    if (first == '#') {
      at = text.find('\n', at);
    } else if (first == '"' || first == '\'') {
      while (at < text.size() && text[at] != first) at += text[at] == '\\' ? 2 : 1;
      ++at;
    } else if (is_word_character(first)) {
      while (at < text.size() && is_word_character(text[at])) ++at;
      const std::string_view word(&text[start], at - start);
      if (word == "node") check_node_count(++nodes);
      schema::DataType known{};
      if (word.starts_with("DT_") && !schema::DataType_Parse(std::string(word), &known)) {
        std::fill_n(&text[start], word.size(), ' ');
        text[start] = '0';
      }
    }
  }
}

void parse_text(std::string_view bytes, schema::Graph& graph) {
  std::string text(without_byte_order_mark(bytes));
  prepare_text(text);
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(graph_limits::text_nesting);
  if (!parser.ParseFromString(text, &graph)) {
    fail("the graph is cut short or corrupt: {}", error.message);
  }
}

Element element_of(schema::DataType type) {
  switch (type) {
    case schema::DT_HALF:
      return Element::float16;
    case schema::DT_BFLOAT16:
      return Element::bfloat16;
    case schema::DT_FLOAT:
      return Element::float32;
    case schema::DT_DOUBLE:
      return Element::float64;
    case schema::DT_INT32:
      return Element::int32;
    case schema::DT_INT64:
      return Element::int64;
    case schema::DT_BOOL:
      return Element::boolean;
    case schema::DT_STRING:
      return Element::text;
    default:
      return Element::unknown;
  }
}

StoredTensor take(schema::Tensor& source) {
  StoredTensor tensor;
  tensor.element = element_of(source.dtype());
  for (const auto& axis : source.tensor_shape().dim()) tensor.dimensions.push_back(axis.size());
  tensor.content = std::move(*source.mutable_tensor_content());
  const auto list = [&](const auto& values) { tensor.listed.assign(values.begin(), values.end()); };
  switch (tensor.element) {
    case Element::float16:
      for (const int bits : source.half_val()) tensor.listed.push_back(from_float16_bits(bits));
      break;
    case Element::bfloat16:
      for (const std::uint32_t bits : source.half_val()) {
        tensor.listed.push_back(std::bit_cast<float>(bits << 16));
      }
      break;
    case Element::float32:
      list(source.float_val());
      break;
    case Element::float64:
      list(source.double_val());
      break;
    case Element::int32:
      list(source.int_val());
      break;
    case Element::int64:
      list(source.int64_val());
      break;
    case Element::boolean:
      list(source.bool_val());
      break;
    case Element::text:
      tensor.content = source.string_val().empty() ? "" : source.string_val(0);
      break;
    case Element::unknown:
      break;
  }
  return tensor;
}

Attribute take(schema::Value& source) {
  Attribute attribute;
  if (source.has_i()) attribute.number = static_cast<double>(source.i());
  if (source.has_f()) attribute.number = source.f();
  if (source.has_b()) attribute.number = source.b() ? 1 : 0;
  attribute.type = element_of(source.type());
  attribute.text = source.s();
  attribute.integers.assign(source.list().i().begin(), source.list().i().end());
  if (source.has_tensor()) {
    attribute.tensor = std::make_unique<StoredTensor>(take(*source.mutable_tensor()));
  }
  return attribute;
}

Node take(schema::Node& source) {
  Node node{.name = source.name(), .op = source.op()};
  for (const std::string& input : source.input()) {
    if (!input.starts_with('^')) node.inputs.push_back(input);
  }
  for (auto& entry : *source.mutable_attr()) {
    node.attributes.insert_or_assign(entry.key(), take(*entry.mutable_value()));
  }
  return node;
}

}  // namespace

// A node comes first, and in it a name and then an op.
bool starts_as_binary_graph(std::string_view bytes) {
  protobuf::io::CodedInputStream stream = stream_of(bytes);
  int node_length = 0;
  int name_length = 0;
  return stream.ReadTag() == first_field && stream.ReadVarintSizeAsInt(&node_length) &&
         stream.ReadTag() == first_field && stream.ReadVarintSizeAsInt(&name_length) &&
         name_length < node_length && stream.Skip(name_length) && stream.ReadTag() == second_field;
}

bool starts_as_text_graph(std::string_view bytes) {
  const std::string_view text = skip_blanks_and_comments(without_byte_order_mark(bytes));
  for (const std::string_view field : {"node", "library", "versions"}) {
    if (!text.starts_with(field)) continue;
    std::string_view rest = skip_blanks_and_comments(text.substr(field.size()));
    if (rest.starts_with(':')) rest = skip_blanks_and_comments(rest.substr(1));
    return rest.starts_with('{') || rest.starts_with('<');
  }
  return false;
}

std::vector<Node> parse_nodes(std::string_view bytes) {
  if (bytes.size() > model_limits::file_bytes) {
    fail("the graph's {} bytes are past the limit of {}", bytes.size(), model_limits::file_bytes);
  }
  schema::Graph graph;
  if (starts_as_text_graph(bytes)) {
    parse_text(bytes, graph);
  } else {
    parse_binary(bytes, graph);
  }
  check_node_count(graph.node_size());
  std::vector<Node> nodes;
  nodes.reserve(graph.node_size());
  for (schema::Node& node : *graph.mutable_node()) nodes.push_back(take(node));
  return nodes;
}

std::string_view graph_in_meta(std::string_view bytes) {
  protobuf::io::CodedInputStream stream = stream_of(bytes);
  int length = 0;
  for (std::uint32_t tag = stream.ReadTag();
       (tag == first_field || tag == second_field) && stream.ReadVarintSizeAsInt(&length);
       tag = stream.ReadTag()) {
    const std::string_view field = bytes.substr(stream.CurrentPosition(), length);
    if (!stream.Skip(length)) break;
    if (tag == second_field) return field;
  }
  fail("the file is cut short or corrupt: it has no graph");
}

BundleEntry parse_bundle_entry(std::string_view bytes) {
  schema::BundleEntry source;
  if (!source.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail("an entry is corrupt");
  BundleEntry entry{{element_of(source.dtype())},
                    source.shard_id(),
                    source.offset(),
                    source.size(),
                    source.crc32c()};
  for (const auto& axis : source.shape().dim()) entry.tensor.dimensions.push_back(axis.size());
  return entry;
}

// Protocol Buffers keeps the fields that the schema lacks.
std::string replace_constants(std::string_view bytes,
                              const std::map<std::string, std::string>& contents) {
  schema::Graph graph;
  parse_binary(bytes, graph);
  for (schema::Node& node : *graph.mutable_node()) {
    const auto content = contents.find(node.name());
    for (auto& entry : *node.mutable_attr()) {
      if (content == contents.end() || entry.key() != "value") continue;
      schema::Tensor& tensor = *entry.mutable_value()->mutable_tensor();
      tensor.clear_float_val();
      tensor.clear_double_val();
      tensor.clear_half_val();
      tensor.set_tensor_content(content->second);
    }
  }
  if (graph.ByteSizeLong() > model_limits::file_bytes)
    fail("the graph would be past the limit of {} bytes", model_limits::file_bytes);
  return graph.SerializeAsString();
}

}  // namespace dpsinter::tensorflow
