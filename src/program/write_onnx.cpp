#include <algorithm>
#include <map>

#include "dpsinter_onnx.pb.h"
#include "program/wire.h"
#include "program/writers.h"

namespace dpsinter::program {
namespace {

constexpr int onnx_ir_version = 8;
constexpr int onnx_operator_set = 16;  // The first in which a scatter can add.
constexpr int onnx_int64 = 7;

class OnnxWriter {
 public:
  OnnxWriter(const Program& program, std::optional<std::size_t> atoms, onnx::Graph& graph)
      : atoms_(atoms), graph_(graph) {
    graph.set_name("dpsinter");
    for (std::size_t id = 0; id < program.nodes.size(); ++id) {
      const Node& node = program.nodes[id];
      const auto output = std::ranges::find(program.outputs, id, &Output::node);
      names_.push_back(node.op == Op::input              ? node.name
                       : output != program.outputs.end() ? output->name
                                                         : fmt::format("v{}", id));
      write(node, names_.back());
    }
    for (const Output& output : program.outputs)
      describe(program.nodes[output.node], output.name, *graph.add_output());
  }

 private:
  using Names = std::vector<std::string>;

  void describe(const Node& node, const std::string& name, onnx::Port& port) const {
    port.set_name(name);
    auto& type = *port.mutable_type()->mutable_tensor_type();
    type.set_elem_type(type_number(node.element));
    for (const std::int64_t size : atoms_ ? with_atoms(node.shape, *atoms_) : node.shape) {
      auto& dimension = *type.mutable_shape()->add_dim();
      size < 0 ? dimension.set_dim_param("atoms") : dimension.set_dim_value(size);
    }
  }

  onnx::Operation& emit(const std::string& type, const Names& inputs, const std::string& output) {
    onnx::Operation& operation = *graph_.add_node();
    operation.set_op_type(type);
    operation.set_name(type + "_" + output);
    for (const std::string& input : inputs) operation.add_input(input);
    operation.add_output(output);
    return operation;
  }

  static onnx::Attribute& attribute(onnx::Operation& operation, const std::string& name,
                                    onnx::Attribute::Type type = onnx::Attribute::INT) {
    onnx::Attribute& added = *operation.add_attribute();
    added.set_name(name);
    added.set_type(type);
    return added;
  }

  std::string integers(const Shape& values) {
    const auto [entry, added] = integers_.try_emplace(values, fmt::format("i{}", integers_.size()));
    if (added) {
      onnx::Tensor& tensor = *graph_.add_initializer();
      tensor.set_name(entry->second);
      tensor.set_data_type(onnx_int64);
      tensor.add_dims(std::ssize(values));
      tensor.set_raw_data(values.data(), values.size() * sizeof(values[0]));
    }
    return entry->second;
  }

  void write_product(const Node& node, Names in, const std::string& name) {
    for (const int side : {0, 1}) {
      if (!(side == 0 ? node.transpose_left : node.transpose_right)) continue;
      const std::string turned = fmt::format("{}_turned{}", name, side);
      auto& order = attribute(emit("Transpose", {in[side]}, turned), "perm", onnx::Attribute::INTS);
      for (const std::int64_t axis : node.shape.size() == 2 ? Shape{1, 0} : Shape{0, 2, 1})
        order.add_ints(axis);
      in[side] = turned;
    }
    emit("MatMul", in, name);
  }

  void write_scatter(const Node& node, const Names& in, const std::string& name) {
    emit("Reshape", {in[1], integers({-1, 1})}, name + "_column");
    emit("Expand", {name + "_column", integers({1, node.shape[1]})}, name + "_indices");
    attribute(emit("ScatterElements", {in[0], name + "_indices", in[2]}, name), "reduction",
              onnx::Attribute::STRING)
        .set_s("add");
  }

  void write(const Node& node, const std::string& name) {
    static const std::map<Op, std::string> plain = {
        {Op::add, "Add"}, {Op::subtract, "Sub"}, {Op::multiply, "Mul"}, {Op::divide, "Div"},
        {Op::max, "Max"}, {Op::min, "Min"},      {Op::sqrt, "Sqrt"},    {Op::tanh, "Tanh"},
        {Op::exp, "Exp"}, {Op::log, "Log"},      {Op::gather, "Gather"}};
    Names in;
    for (const std::size_t operand : node.operands) in.push_back(names_[operand]);
    const auto axis = static_cast<std::int64_t>(node.axis);
    switch (node.op) {
      case Op::input:
        return describe(node, name, *graph_.add_input());
      case Op::constant: {
        onnx::Tensor& tensor = *graph_.add_initializer();
        tensor.set_name(name);
        describe_tensor(node.element, node.shape, tensor);
        return tensor.set_raw_data(packed(node));
      }
      case Op::less:
        emit("Less", in, name + "_truth");
        in = {name + "_truth"};
        [[fallthrough]];
      case Op::cast:
        return attribute(emit("Cast", in, name), "to").set_i(type_number(node.element));
      case Op::reshape: {
        Shape shape = atoms_ ? with_atoms(node.shape, *atoms_) : node.shape;
        shape[0] = std::max<std::int64_t>(shape[0], -1);
        emit("Reshape", {in[0], integers(shape)}, name);
        break;
      }
      case Op::slice:
        emit("Slice",
             {in[0], integers({node.begin}), integers({node.begin + node.shape[node.axis]}),
              integers({axis})},
             name);
        break;
      case Op::sum:
        emit("ReduceSum", {in[0], integers({axis})}, name);
        break;
      case Op::concat:
        return attribute(emit("Concat", in, name), "axis").set_i(axis);
      case Op::matmul:
        return write_product(node, in, name);
      case Op::scatter_add:
        return write_scatter(node, in, name);
      default:
        emit(plain.at(node.op), in, name);
    }
  }

  std::optional<std::size_t> atoms_;
  onnx::Graph& graph_;
  Names names_;
  std::map<Shape, std::string> integers_;
};

}  // namespace

std::string write_onnx(const Program& program, std::optional<std::size_t> atoms,
                       const std::string& description) {
  onnx::File file;
  file.set_ir_version(onnx_ir_version);
  file.set_producer_name("dpsinter");
  file.set_producer_version(DPSINTER_VERSION);
  auto& operators = *file.add_opset_import();
  operators.set_domain("");
  operators.set_version(onnx_operator_set);
  auto& entry = *file.add_metadata_props();
  entry.set_key(description_key);
  entry.set_value(description);
  const OnnxWriter writer(program, atoms, *file.mutable_graph());
  return serialized(file);
}

}  // namespace dpsinter::program
