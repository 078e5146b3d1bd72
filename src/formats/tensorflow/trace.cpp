#include "formats/tensorflow/trace.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "formats/tensorflow/tracer.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

// se_atten has one number in its sel, and a row of statistics for each type.
std::size_t count_types(const Graph& graph, const Node& environment) {
  if (!is_pooled(environment)) return read_sel(environment).size();
  const Node* means = &graph.source(environment, 5);
  while (means->op != "Const") means = &graph.source(*means, 0);
  const Shape shape = means->tensor().shape();
  if (shape.empty() || shape[0] < 1 || shape[0] > model_limits::types)
    fail("the number of types is not within 1 to {}", model_limits::types);
  return shape[0];
}

// Before any constant is decoded.
void count_constants(std::span<const Node* const> path, Terms& terms) {
  std::size_t total = 0;
  for (const Node* node : path) {
    if (node->op != "Const") continue;
    total += with_context(describe(*node), [&] { return product(node->tensor().shape()); });
  }
  if (total > model_limits::values) {
    fail("the graph's {} values are past the limit of {}", total, model_limits::values);
  }
  terms.count_values(total);
}

}  // namespace

std::int64_t to_whole(double value) {
  if (!(std::abs(value) < 0x1p53) || value != std::floor(value)) {
    fail("{} is not a whole number of a usable size", value);
  }
  return static_cast<std::int64_t>(value);
}

const Tracer::Rule* Tracer::rule_for(const Node& node) {
  using enum Activation::Kind;
  static const Rule environment = call<&Tracer::environment>;
  static const std::map<std::string_view, Rule> rules = {
      {"AccumulateNV2", call<&Tracer::add_all>},
      {"Add", call<&Tracer::binary, Op::add>},
      {"AddN", call<&Tracer::add_all>},
      {"AddV2", call<&Tracer::binary, Op::add>},
      {"BatchMatMul", call<&Tracer::batch_matmul>},
      {"BatchMatMulV2", call<&Tracer::batch_matmul>},
      {"BatchMatMulV3", call<&Tracer::batch_matmul>},
      {"BiasAdd", call<&Tracer::bias_add>},
      {"BooleanMask", call<&Tracer::boolean_mask>},
      {"Cast", call<&Tracer::cast>},
      {"ConcatV2", call<&Tracer::concat>},
      {"Const", call<&Tracer::constant>},
      {"Einsum", call<&Tracer::einsum>},
      {"ExpandDims", call<&Tracer::expand_dims>},
      {"Fill", call<&Tracer::fill>},
      {"FusedBatchNormV3", call<&Tracer::standardize>},
      {"GatherV2", call<&Tracer::gather>},
      {"Gelu", call<&Tracer::function, gelu>},
      {"GeluCustom", call<&Tracer::function, gelu>},
      {"GreaterEqual", call<&Tracer::binary, Op::greater_equal>},
      {"Identity", call<&Tracer::identity>},
      {"Less", call<&Tracer::binary, Op::less>},
      {"MatMul", call<&Tracer::matmul>},
      {"MatrixDiag", call<&Tracer::diagonal>},
      {"MatrixDiagV3", call<&Tracer::diagonal>},
      {"Maximum", call<&Tracer::binary, Op::maximum>},
      {"Mean", call<&Tracer::reduce, Op::mean>},
      {"Minimum", call<&Tracer::binary, Op::minimum>},
      {"Mul", call<&Tracer::binary, Op::multiply>},
      {"Neg", call<&Tracer::unary, Op::negate>},
      {"OneHot", call<&Tracer::one_hot>},
      {"Pack", call<&Tracer::pack>},
      {"PairTab", call<&Tracer::pair_table>},
      {"Placeholder", call<&Tracer::placeholder>},
      {"Pow", call<&Tracer::binary, Op::power>},
      {"ReadVariableOp", call<&Tracer::identity>},
      {"RealDiv", call<&Tracer::binary, Op::divide>},
      {"Relu", call<&Tracer::function, relu>},
      {"Relu6", call<&Tracer::function, relu6>},
      {"Repeat", call<&Tracer::repeat>},
      {"Reshape", call<&Tracer::reshape>},
      {"ResourceGather", call<&Tracer::gather>},
      {"Rsqrt", call<&Tracer::unary, Op::rsqrt>},
      {"Select", call<&Tracer::select>},
      {"SelectV2", call<&Tracer::select>},
      {"Shape", call<&Tracer::shape>},
      {"Sigmoid", call<&Tracer::function, sigmoid>},
      {"Slice", call<&Tracer::slice>},
      {"SoftMinSwitch", call<&Tracer::soft_min>},
      {"Softmax", call<&Tracer::softmax>},
      {"Softplus", call<&Tracer::function, softplus>},
      {"Sqrt", call<&Tracer::unary, Op::sqrt>},
      {"Square", call<&Tracer::unary, Op::square>},
      {"SquaredDifference", call<&Tracer::squared_difference>},
      {"StopGradient", call<&Tracer::identity>},
      {"StridedSlice", call<&Tracer::strided_slice>},
      {"Sub", call<&Tracer::binary, Op::subtract>},
      {"Sum", call<&Tracer::reduce, Op::sum>},
      {"TabulateFusion", call<&Tracer::tabulate>},
      {"TabulateFusionSeA", call<&Tracer::tabulate>},
      {"TabulateFusionSeAtten", call<&Tracer::tabulate>},
      {"TabulateFusionSeR", call<&Tracer::table_values>},
      {"TabulateFusionSeT", call<&Tracer::tabulate>},
      {"Tanh", call<&Tracer::function, tanh>},
      {"Tile", call<&Tracer::tile>},
      {"Transpose", call<&Tracer::transpose>},
      {"ZerosLike", call<&Tracer::zeros_like>},
  };
  if (is_environment(node)) return &environment;
  const auto found = rules.find(node.op);
  return found == rules.end() ? nullptr : &found->second;
}

const Tensor& Tracer::trace(const Node& node) {
  const Rule* rule = rule_for(node);
  if (rule == nullptr) fail("{} is not supported", describe(node));
  node_ = &node;
  sized_by_counts_ = fed_by_counts_ = false;
  terms_.start_node(node);
  try {
    Tensor result = (*rule)(*this);
    terms_.count_steps(result.terms.size());
    if (result.shape.size() > graph_limits::rank) fail("the result has too many axes");
    if (result.rows == Rows::one) {
      result.from_counts |= sized_by_counts_ || fed_by_counts_;
    } else if (fed_by_counts_) {
      fail("it computes with the number of atoms");
    }
    return tensors_[{&node, 0}] = std::move(result);
  } catch (const Unsupported&) {
    throw;
  } catch (const Error& error) {
    fail("{} cannot be read: {}", describe(node), error.what());
  }
}

std::vector<const Term*> Tracer::for_all_types(const Term* term, std::size_t type) const {
  for (const auto& [source, tensor] : tensors_) {
    if (tensor.rows == Rows::per_atom && tensor.terms.size() == ntypes() &&
        tensor.terms[type] == term)
      return tensor.terms;
  }
  return {};
}

const Tensor& Tracer::input(std::size_t index) {
  const Node& source = graph_.source(*node_, index);
  const auto found = tensors_.find({&source, parse_edge(node_->inputs[index]).output});
  if (found == tensors_.end()) fail("it uses a further output of {}", describe(source));
  const Tensor& tensor = found->second;
  terms_.count_steps(tensor.terms.size());
  return tensor;
}

const Tensor& Tracer::data(std::size_t index) {
  const Tensor& tensor = input(index);
  if (tensor.rows == Rows::summed) fail("it computes with a sum over atoms");
  fed_by_counts_ |= tensor.from_counts;
  return tensor;
}

const Term& Tracer::constant_of(const Tensor& tensor) {
  if (tensor.rows != Rows::one) fail("an input that must be a constant is not");
  return *terms_.fold(tensor.terms[0]);
}

Tracer::Integers Tracer::integers(std::size_t index, std::size_t limit) {
  const Tensor& tensor = input(index);
  const Term& term = constant_of(tensor);
  if (term.width > limit) fail("input {} has {} values", index, term.width);
  sized_by_counts_ |= tensor.from_counts;
  Integers result(term.width);
  for (std::size_t at = 0; at < result.size(); ++at) result[at] = to_whole(term.value(at));
  return result;
}

std::int64_t Tracer::integer(std::size_t index) {
  const Integers values = integers(index);
  if (values.size() != 1) fail("input {} is not a single number", index);
  return values[0];
}

std::size_t Tracer::axis(std::size_t index, std::size_t rank) {
  const std::int64_t given = integer(index);
  const auto count = static_cast<std::int64_t>(rank);
  if (given < -count || given >= count) fail("there is no axis {}", given);
  return given < 0 ? given + count : given;
}

void Tracer::require_attribute(std::string_view key, double expected) const {
  const double value = node_->number_or(key, 0);
  if (value != expected) fail("{} is {}, expected {}", key, value, expected);
}

Tensor Tracer::counts(const Shape& values) {
  const Term* term = terms_.constant(Array::of({values.begin(), values.end()}), values.size());
  return {.shape = {values.size()}, .terms = {term}, .from_counts = true};
}

Tensor Tracer::constant() {
  const StoredTensor& stored = node_->tensor();
  const Shape shape = stored.shape();
  return {Rows::one, shape, {terms_.constant(stored.decode(), product(shape))}};
}

Tensor Tracer::fed(Op op, Rows rows, std::size_t width) {
  const std::size_t copies = rows == Rows::per_atom ? layout_.ntypes() : 1;
  Tensor tensor{rows, {}, std::vector(copies, terms_.make({.op = op, .width = width}))};
  tensor.shape = {layout_.row_count(tensor) * width};
  return tensor;
}

std::size_t Tracer::parameter_count(std::string_view name) const {
  const double count = graph_.scalar(name).value_or(0);
  if (!(count >= 1 && count <= model_limits::width)) fail("{} is {}", name, count);
  return to_whole(count);
}

// Every atom is local. The graph treats ghost atoms only as neighbours.
Shape Tracer::atom_counts() const {
  Shape counts(2, layout_.atoms());
  for (std::size_t type = 0; type < layout_.ntypes(); ++type) {
    counts.push_back(layout_.atoms_of(type));
  }
  return counts;
}

Tensor Tracer::placeholder() {
  // A graph that is held in another has a prefix before its names.
  const std::string name = node_->name.substr(node_->name.rfind('/') + 1);
  if (name == "t_natoms") return counts(atom_counts());
  if (name == "t_coord") return fed(Op::coordinates, Rows::per_atom, 3);
  if (name == "t_box") return fed(Op::box, Rows::per_frame, 9);
  if (name == "t_mesh") return fed(Op::mesh, Rows::per_frame, 1);
  if (name == "t_fparam") {
    return fed(Op::fparam, Rows::per_frame, parameter_count("fitting_attr/dfparam"));
  }
  if (name == "t_aparam") {
    return fed(Op::aparam, Rows::per_atom, parameter_count("fitting_attr/daparam"));
  }
  if (name != "t_type") fail("it is not an input of a known model");
  Tensor types{Rows::per_atom, {Layout::frames * layout_.atoms()}};
  for (std::size_t type = 0; type < layout_.ntypes(); ++type) {
    types.terms.push_back(terms_.uniform(type, 1));
  }
  return types;
}

Traced trace_outputs(const Graph& graph, std::span<const Node* const> path, bool summed,
                     Terms& terms) {
  const auto environment = std::find_if(path.begin(), path.end(),
                                        [](const Node* node) { return is_environment(*node); });
  if (environment == path.end()) {
    fail("the output does not come from a known descriptor");
  }
  const std::size_t ntypes =
      with_context(describe(**environment), [&] { return count_types(graph, **environment); });
  count_constants(path, terms);

  const auto tracer = std::make_shared<Tracer>(graph, ntypes, terms);
  for (const Node* node : path.first(path.size() - 1)) tracer->trace(*node);
  const Tensor& output = tracer->trace(*path.back());
  if (output.rows != (summed ? Tensor::Rows::summed : Tensor::Rows::per_atom))
    fail("{} is not {}", describe(*path.back()),
         summed ? "a sum over atoms" : "a value for each atom");
  Traced traced{std::vector<const Term*>(ntypes), [tracer](const Term* term, std::size_t type) {
                  return tracer->for_all_types(term, type);
                }};
  for (std::size_t index = 0; index < output.terms.size(); ++index)
    traced.outputs[output.type_of(index)] = output.terms[index];
  return traced;
}

}  // namespace dpsinter::tensorflow
