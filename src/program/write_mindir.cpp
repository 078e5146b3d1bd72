#include <map>
#include <set>

#include "dpsinter_mindir.pb.h"
#include "program/wire.h"
#include "program/writers.h"

namespace dpsinter::program {
namespace {

constexpr int mindir_bool = 9;

// The numbers by which Cast names its target.
std::int64_t cast_number(Element element) {
  constexpr std::array numbers = {34, 42, 43, 44};
  return numbers.at(static_cast<std::size_t>(element));
}

// An operator's settings are operands, and every operation states its result's type and shape.
class MindirWriter {
 public:
  MindirWriter(const Program& program, std::size_t atoms, mindir::File& file)
      : program_(program), atoms_(atoms), file_(file), graph_(*file.mutable_graph()) {
    graph_.set_name("dpsinter");
    for (const Node& node : program.nodes) names_.push_back(write(node));
    std::vector<std::size_t> outputs;
    outputs.reserve(program.outputs.size());
    for (const Output& output : program.outputs) outputs.push_back(output.node);
    const std::string all = tuple_of(outputs);
    graph_.add_output()->set_name(all);
  }

 private:
  using Names = std::vector<std::string>;
  using Attribute = mindir::Attribute;

  std::string fresh_name() { return fmt::format("dpsinter:{}", count_++); }

  void describe(const Node& node, mindir::Tensor& tensor) const {
    describe_tensor(node.element, with_atoms(node.shape, atoms_), tensor);
  }

  // Returns its one attribute.
  Attribute& start(const std::string& type, const Names& inputs, const std::string& attribute,
                   Attribute::Type kind) {
    mindir::Operation& operation = *graph_.add_node();
    last_ = fresh_name();
    operation.set_name(last_);
    operation.add_output(last_);
    for (const std::string& input : inputs) operation.add_input(input);
    operation.set_op_type(type == "Constant" ? type : "REF::" + type + ":0");
    if (type != "Constant") {
      operation.set_domain(fmt::format("Default/{}-op{}", type, count_));
      declare(type);
    }
    Attribute& added = *operation.add_attribute();
    added.set_name(attribute);
    added.set_type(kind);
    return added;
  }

  void declare(const std::string& type) {
    if (!declared_.insert(type).second) return;
    mindir::Primitive& primitive = *file_.add_primitives();
    primitive.set_name(type + ":0");
    primitive.set_op_type(type);
    primitive.set_prim_type(type == "MakeTuple" ? mindir::Primitive::PRIMITIVE
                                                : mindir::Primitive::FUNCTION);
  }

  std::string emit(const std::string& type, const Names& inputs, const Node& result) {
    describe(result, *start(type, inputs, "shape", Attribute::TENSORS).add_tensors());
    return last_;
  }

  std::string integer(std::int64_t value, Attribute::Type kind = Attribute::INT64) {
    start("Constant", {}, "value", kind).set_i(value);
    return last_;
  }
  std::string flag(bool value) { return integer(value ? 1 : 0, Attribute::BOOL); }

  std::string integers(const Shape& values) {
    Attribute& tuple = start("Constant", {}, "value", Attribute::TUPLE);
    for (const std::int64_t value : values) {
      Attribute& entry = *tuple.add_values();
      entry.set_type(Attribute::INT64);
      entry.add_ints(value);
    }
    return last_;
  }

  Names names_of(const std::vector<std::size_t>& nodes) const {
    Names names;
    for (const std::size_t id : nodes) names.push_back(names_[id]);
    return names;
  }

  std::string tuple_of(const std::vector<std::size_t>& nodes) {
    Attribute& tuple = start("MakeTuple", names_of(nodes), "shape", Attribute::TUPLE);
    for (const std::size_t id : nodes) {
      Attribute& entry = *tuple.add_values();
      entry.set_type(Attribute::TENSORS);
      describe(program_.nodes[id], *entry.add_tensors());
    }
    return last_;
  }

  std::string write_source(const Node& node) {
    if (node.op == Op::input) {
      mindir::Port& port = *graph_.add_input();
      port.set_name("dpsinter:" + node.name);
      describe(node, *port.add_tensor());
      return port.name();
    }
    mindir::Tensor& tensor = *start("Constant", {}, "value", Attribute::TENSORS).add_tensors();
    describe(node, tensor);
    tensor.set_raw_data(packed(node));
    return last_;
  }

  std::string write(const Node& node) {
    static const std::map<Op, std::string> plain = {
        {Op::add, "Add"},        {Op::subtract, "Sub"}, {Op::multiply, "Mul"},
        {Op::divide, "RealDiv"}, {Op::max, "Maximum"},  {Op::min, "Minimum"},
        {Op::sqrt, "Sqrt"},      {Op::exp, "Exp"},      {Op::log, "Log"}};
    Names in = names_of(node.operands);
    const Shape shape = with_atoms(node.shape, atoms_);
    const auto axis = static_cast<std::int64_t>(node.axis);
    switch (node.op) {
      case Op::input:
      case Op::constant:
        return write_source(node);
      case Op::less: {
        mindir::Tensor& truth = *start("Less", in, "shape", Attribute::TENSORS).add_tensors();
        describe(node, truth);
        truth.set_data_type(mindir_bool);
        in = {last_};
        [[fallthrough]];
      }
      case Op::cast:
        return emit("Cast", {in[0], integer(cast_number(node.element))}, node);
      case Op::tanh: {  // MindSpore's own is off by up to 1e-4 on a CPU.
        const std::string half = emit("Sigmoid", {emit("Add", {in[0], in[0]}, node)}, node);
        const std::string whole = emit("Add", {half, half}, node);
        return emit("Sub", {whole, write_source({Op::constant, {}, node.element, {1}, "", {1}})},
                    node);
      }
      case Op::reshape:
        return emit("Reshape", {in[0], integers(shape)}, node);
      case Op::slice: {
        Shape begin(shape.size());
        begin[node.axis] = node.begin;
        return emit("Slice", {in[0], integers(begin), integers(shape)}, node);
      }
      case Op::sum:
        return emit("ReduceSum", {in[0], integers({axis}), flag(true), flag(false)}, node);
      case Op::concat:
        return emit("Concat", {tuple_of(node.operands), integer(axis)}, node);
      case Op::matmul:
        return emit(shape.size() == 2 ? "MatMul" : "BatchMatMul",
                    {in[0], in[1], flag(node.transpose_left), flag(node.transpose_right)}, node);
      case Op::gather:
        return emit("Gather", {in[0], in[1], integer(0), integer(0)}, node);
      case Op::scatter_add:
        return emit("Add",
                    {in[0], emit("UnsortedSegmentSum", {in[2], in[1], integer(shape[0])}, node)},
                    node);
      default:
        return emit(plain.at(node.op), in, node);
    }
  }

  const Program& program_;
  std::size_t atoms_;
  mindir::File& file_;
  mindir::Graph& graph_;
  Names names_;
  std::string last_;  // The name of the newest operation.
  std::size_t count_ = 0;
  std::set<std::string> declared_;
};

}  // namespace

std::string write_mindir(const Program& program, std::size_t atoms,
                         const std::string& description) {
  mindir::File file;
  file.set_ir_version("1.1");
  file.set_producer_name("MindSpore");
  file.set_model_version("2.10.0");
  file.set_little_endian(true);
  file.set_mind_ir_version(3);
  auto& entry = *file.add_user_info();
  entry.set_key(description_key);
  entry.set_value(description);
  const MindirWriter writer(program, atoms, file);
  return serialized(file);
}

}  // namespace dpsinter::program
