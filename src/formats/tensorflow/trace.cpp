#include "formats/tensorflow/trace.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "formats/tensorflow/layout.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

using Rows = Tensor::Rows;
using Integers = std::vector<std::int64_t>;

std::int64_t to_whole(double value) {
  if (!(std::abs(value) < 0x1p53) || value != std::floor(value)) {
    fail("{} is not a whole number of a usable size", value);
  }
  return static_cast<std::int64_t>(value);
}

// Whether `narrow` is repeated along the leading axes of `wide`, inside each of its rows.
bool repeats_in(const Tensor& narrow, const Tensor& wide) {
  if (narrow.rows != Rows::one || narrow.shape.size() > wide.shape.size()) return false;
  const auto start = std::find_if(narrow.shape.begin(), narrow.shape.end(),
                                  [](std::size_t size) { return size != 1; });
  return std::equal(start, narrow.shape.end(), wide.shape.end() - (narrow.shape.end() - start)) &&
         narrow.width() > 0 && wide.width() % narrow.width() == 0;
}

// Works out each node's tensor from those of its inputs.
class Tracer {
 public:
  Tracer(const Graph& graph, std::size_t ntypes, Terms& terms)
      : graph_(graph), terms_(terms), layout_(ntypes, terms) {}

  const Tensor& trace(const Node& node) {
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
      return tensors_[&node] = std::move(result);
    } catch (const Error& error) {
      fail("{} cannot be read: {}", describe(node), error.what());
    }
  }

 private:
  using Rule = Tensor (*)(Tracer&);

  template <auto member, auto... arguments>
  static Tensor call(Tracer& tracer) {
    return (tracer.*member)(arguments...);
  }

  static const Rule* rule_for(const Node& node) {
    using enum Activation::Kind;
    static const Rule environment = call<&Tracer::environment>;
    static const std::map<std::string_view, Rule> rules = {
        {"AccumulateNV2", call<&Tracer::add_all>},
        {"Add", call<&Tracer::binary, Op::add>},
        {"AddN", call<&Tracer::add_all>},
        {"AddV2", call<&Tracer::binary, Op::add>},
        {"BatchMatMul", call<&Tracer::contract>},
        {"BatchMatMulV2", call<&Tracer::contract>},
        {"BatchMatMulV3", call<&Tracer::contract>},
        {"BiasAdd", call<&Tracer::bias_add>},
        {"Cast", call<&Tracer::cast>},
        {"ConcatV2", call<&Tracer::concat>},
        {"Const", call<&Tracer::constant>},
        {"ExpandDims", call<&Tracer::expand_dims>},
        {"Fill", call<&Tracer::fill>},
        {"GatherV2", call<&Tracer::gather>},
        {"Gelu", call<&Tracer::function, gelu>},
        {"GeluCustom", call<&Tracer::function, gelu>},
        {"GreaterEqual", call<&Tracer::binary, Op::greater_equal>},
        {"Identity", call<&Tracer::identity>},
        {"Less", call<&Tracer::binary, Op::less>},
        {"MatMul", call<&Tracer::matmul>},
        {"Maximum", call<&Tracer::binary, Op::maximum>},
        {"Minimum", call<&Tracer::binary, Op::minimum>},
        {"Mul", call<&Tracer::binary, Op::multiply>},
        {"Pack", call<&Tracer::pack>},
        {"Placeholder", call<&Tracer::placeholder>},
        {"Pow", call<&Tracer::binary, Op::power>},
        {"RealDiv", call<&Tracer::binary, Op::divide>},
        {"Relu", call<&Tracer::function, relu>},
        {"Relu6", call<&Tracer::function, relu6>},
        {"Reshape", call<&Tracer::reshape>},
        {"Select", call<&Tracer::select>},
        {"SelectV2", call<&Tracer::select>},
        {"Shape", call<&Tracer::shape>},
        {"Sigmoid", call<&Tracer::function, sigmoid>},
        {"Slice", call<&Tracer::slice>},
        {"Softplus", call<&Tracer::function, softplus>},
        {"StridedSlice", call<&Tracer::strided_slice>},
        {"Sub", call<&Tracer::binary, Op::subtract>},
        {"Sum", call<&Tracer::sum>},
        {"TabulateFusion", call<&Tracer::tabulate>},
        {"TabulateFusionSeA", call<&Tracer::tabulate>},
        {"Tanh", call<&Tracer::function, tanh>},
        {"Tile", call<&Tracer::tile>},
        {"ZerosLike", call<&Tracer::zeros_like>},
    };
    if (is_environment(node)) return &environment;
    const auto found = rules.find(node.op);
    return found == rules.end() ? nullptr : &found->second;
  }

  // Inputs.

  const Tensor& input(std::size_t index) {
    const Node& source = graph_.source(*node_, index);
    if (!parse_edge(node_->inputs[index]).first_output) {
      fail("it uses a further output of {}", describe(source));
    }
    const Tensor& tensor = tensors_.at(&source);
    terms_.count_steps(tensor.terms.size());
    return tensor;
  }

  // An input whose values go into the result.
  const Tensor& data(std::size_t index) {
    const Tensor& tensor = input(index);
    if (tensor.rows == Rows::summed) fail("it computes with a sum over atoms");
    fed_by_counts_ |= tensor.from_counts;
    return tensor;
  }

  static const Term& constant_of(const Tensor& tensor) {
    if (tensor.rows != Rows::one || !tensor.terms[0]->is_constant()) {
      fail("an input that must be a constant is not");
    }
    return *tensor.terms[0];
  }

  // An input that gives sizes, offsets or axes.
  Integers integers(std::size_t index, std::size_t limit = graph_limits::rank) {
    const Tensor& tensor = input(index);
    const Term& term = constant_of(tensor);
    if (term.width > limit) fail("input {} has {} values", index, term.width);
    sized_by_counts_ |= tensor.from_counts;
    Integers result(term.width);
    for (std::size_t at = 0; at < result.size(); ++at) result[at] = to_whole(term.value(at));
    return result;
  }

  std::int64_t integer(std::size_t index) {
    const Integers values = integers(index);
    if (values.size() != 1) fail("input {} is not a single number", index);
    return values[0];
  }

  std::size_t axis(std::size_t index, std::size_t rank) {
    const std::int64_t given = integer(index);
    const auto count = static_cast<std::int64_t>(rank);
    if (given < -count || given >= count) fail("there is no axis {}", given);
    return given < 0 ? given + count : given;
  }

  void require_attribute(std::string_view key, double expected) const {
    const double value = node_->number_or(key, 0);
    if (value != expected) fail("{} is {}, expected {}", key, value, expected);
  }

  // Sources.

  template <typename Values>
  Tensor list(const Values& values, bool from_counts = false) {
    const Term* term = terms_.constant(Array::of({values.begin(), values.end()}), values.size());
    return {.shape = {values.size()}, .terms = {term}, .from_counts = from_counts};
  }

  Tensor constant() {
    const StoredTensor& stored = node_->tensor();
    const Shape shape = stored.shape();
    return {Rows::one, shape, {terms_.constant(stored.decode(), product(shape))}};
  }

  Tensor fed(Op op, Rows rows, std::size_t width) {
    const std::size_t copies = rows == Rows::per_atom ? layout_.ntypes() : 1;
    Tensor tensor{rows, {}, std::vector(copies, terms_.make({.op = op, .width = width}))};
    tensor.shape = {layout_.row_count(tensor) * width};
    return tensor;
  }

  std::size_t parameter_count(std::string_view name) const {
    const double count = graph_.scalar(name).value_or(0);
    if (!(count >= 1 && count <= model_limits::width)) fail("{} is {}", name, count);
    return to_whole(count);
  }

  // Every atom is local. The graph treats ghost atoms only as neighbours.
  Shape atom_counts() const {
    Shape counts(2, layout_.atoms());
    for (std::size_t type = 0; type < layout_.ntypes(); ++type) {
      counts.push_back(layout_.atoms_of(type));
    }
    return counts;
  }

  Tensor placeholder() {
    const std::string& name = node_->name;
    if (name == "t_natoms") return list(atom_counts(), true);
    if (name == "t_coord") return fed(Op::coordinates, Rows::per_atom, 3);
    if (name == "t_box") return fed(Op::box, Rows::per_frame, 9);
    if (name == "t_mesh") return fed(Op::mesh, Rows::per_frame, 1);
    if (name == "t_fparam") {
      return fed(Op::fparam, Rows::per_frame, parameter_count("fitting_attr/dfparam"));
    }
    if (name == "t_aparam") {
      return fed(Op::aparam, Rows::per_atom, parameter_count("fitting_attr/daparam"));
    }
    if (name != "t_type") fail("it is not an input of an energy model");
    Tensor types{Rows::per_atom, {Layout::frames * layout_.atoms()}};
    for (std::size_t type = 0; type < layout_.ntypes(); ++type) {
      types.terms.push_back(terms_.uniform(type, 1));
    }
    return types;
  }

  // Shapes and movement.

  Tensor identity() {
    fed_by_counts_ = input(0).from_counts;
    return input(0);
  }

  Tensor shape() { return list(input(0).shape, true); }

  Tensor pack() {
    Integers values;
    for (std::size_t index = 0; index < node_->inputs.size(); ++index) {
      if (!input(index).shape.empty()) fail("input {} is not a scalar", index);
      values.push_back(integer(index));
    }
    return list(values);
  }

  Tensor reshape() { return layout_.reshape(data(0), integers(1)); }

  Tensor expand_dims() {
    Tensor tensor = data(0);
    tensor.shape.insert(tensor.shape.begin() + axis(1, tensor.shape.size() + 1), 1);
    return tensor;
  }

  Tensor slice() {
    Tensor tensor = data(0);
    const Integers begin = integers(1);
    const Integers length = integers(2);
    if (begin.size() != tensor.shape.size() || length.size() != begin.size()) {
      fail("the slice does not fit the input");
    }
    for (std::size_t at = 0; at < begin.size(); ++at) {
      tensor = layout_.slice(tensor, at, begin[at], length[at]);
    }
    return tensor;
  }

  Tensor strided_slice() {
    require_attribute("ellipsis_mask", 0);
    require_attribute("new_axis_mask", 0);
    Tensor tensor = data(0);
    const Integers begin = integers(1);
    const Integers end = integers(2);
    if (begin.size() > tensor.shape.size() || end.size() != begin.size() ||
        integers(3) != Integers(begin.size(), 1)) {
      fail("the slice does not fit the input, or has a stride");
    }
    for (std::size_t at = begin.size(); at-- > 0;) {
      const auto flag = [&](std::string_view mask) {
        return (to_whole(node_->number_or(mask, 0)) >> at & 1) != 0;
      };
      const auto extent = static_cast<std::int64_t>(tensor.shape[at]);
      const auto position = [&](std::int64_t given) { return given < 0 ? given + extent : given; };
      if (flag("shrink_axis_mask")) {
        tensor = layout_.slice(tensor, at, position(begin[at]), 1);
        tensor.shape.erase(tensor.shape.begin() + at);
        continue;
      }
      const std::int64_t first = flag("begin_mask") ? 0 : position(begin[at]);
      const std::int64_t last = flag("end_mask") ? extent : std::min(position(end[at]), extent);
      tensor = layout_.slice(tensor, at, first, std::max<std::int64_t>(last - first, 0));
    }
    return tensor;
  }

  Tensor concat() {
    std::vector<const Tensor*> parts = {&data(0)};
    while (parts.size() + 1 < node_->inputs.size()) parts.push_back(&data(parts.size()));
    return layout_.concat(parts, axis(parts.size(), parts[0]->shape.size()));
  }

  Tensor tile() { return layout_.tile(data(0), integers(1)); }

  Tensor fill() {
    Shape shape;
    for (const std::int64_t size : integers(0)) {
      if (size < 0) fail("a shape has an axis of length {}", size);
      shape.push_back(size);
    }
    const Term& value = constant_of(data(1));
    if (value.width != 1) fail("the value is not a scalar");
    return layout_.fill(shape, value.values);
  }

  Tensor zeros_like() {
    const Tensor& like = data(0);
    const Term* zero = terms_.uniform(0, like.width());
    return layout_.map(like, like.shape, [&](std::size_t) { return zero; });
  }

  // Rows of a constant, picked by something that depends only on the atom's type.
  Tensor gather() {
    require_attribute("batch_dims", 0);
    const Tensor& table = data(0);
    const Tensor& indices = data(1);
    const Term& source = constant_of(table);
    if (axis(2, table.shape.size()) != 0 || source.width == 0) fail("it does not pick rows");
    Shape shape = indices.shape;
    shape.insert(shape.end(), table.shape.begin() + 1, table.shape.end());
    const std::size_t length = source.width / table.shape[0];
    return layout_.map(indices, shape, [&](std::size_t index) {
      const Term& picks = *indices.terms[index];
      if (!picks.is_constant()) fail("the indices depend on more than the atom's type");
      terms_.count_values(product(picks.values.size(), length));
      std::vector<double> values;
      for (const double pick : picks.values.values) {
        if (pick < 0 || pick >= table.shape[0]) fail("the index {} is out of range", pick);
        const std::size_t start = to_whole(pick) * length;
        for (std::size_t at = 0; at < length; ++at) values.push_back(source.value(start + at));
      }
      return terms_.constant(Array::of(std::move(values), source.values.dtype),
                             product(picks.width, length));
    });
  }

  // Arithmetic.

  // A constant is rounded as the graph says. Other values keep the precision of the engine.
  Tensor cast() {
    const Element target = node_->attribute("DstT").type;
    if (target != Element::float16 && target != Element::bfloat16 && target != Element::float32 &&
        target != Element::float64) {
      fail("it does not give floating-point values");
    }
    require_attribute("Truncate", 0);
    const Tensor& tensor = data(0);
    return layout_.map(tensor, tensor.shape, [&](std::size_t index) {
      const Term* term = tensor.terms[index];
      if (!term->is_constant() || target == Element::float64) return term;
      terms_.count_values(term->values.size());
      Array rounded = term->values;
      for (double& value : rounded.values) value = round_to(target, value);
      rounded.dtype = std::min(rounded.dtype, dtype_holding(target));
      return terms_.constant(std::move(rounded), term->width);
    });
  }

  Tensor combine(Op op, const Tensor& left, const Tensor& right) {
    const bool alike = left.same_rows(right) && left.shape == right.shape;
    const bool right_repeats = !alike && repeats_in(right, left);
    const bool left_repeats = !alike && !right_repeats && repeats_in(left, right);
    if (!alike && !right_repeats && !left_repeats) fail("the shapes of the inputs do not agree");
    const Tensor& wide = left_repeats ? right : left;
    return layout_.map(wide, wide.shape, [&](std::size_t index) {
      return terms_.combine(op, left.terms[left_repeats ? 0 : index],
                            right.terms[right_repeats ? 0 : index], wide.width());
    });
  }

  Tensor binary(Op op) { return combine(op, data(0), data(1)); }

  Tensor bias_add() {
    const auto format = node_->attributes.find("data_format");
    if (format != node_->attributes.end() && format->second.text != "NHWC") {
      fail("the bias is not along the last axis");
    }
    return binary(Op::add);
  }

  Tensor add_all() {
    Tensor total = data(0);
    for (std::size_t index = 1; index < node_->inputs.size(); ++index) {
      total = combine(Op::add, total, data(index));
    }
    return total;
  }

  Tensor function(Activation::Kind kind) {
    if (node_->number_or("approximate", 1) == 0) fail("it is not the tanh form of GELU");
    const Tensor& tensor = data(0);
    return layout_.map(tensor, tensor.shape, [&](std::size_t index) {
      return terms_.make({.op = Op::function,
                          .width = tensor.width(),
                          .inputs = {tensor.terms[index]},
                          .function = kind});
    });
  }

  Tensor select() {
    const Tensor& condition = data(0);
    const Tensor& then = data(1);
    const Tensor& otherwise = data(2);
    for (const Tensor* branch : {&then, &otherwise}) {
      if (!branch->same_rows(condition) || branch->shape != condition.shape) {
        fail("the shapes of the inputs do not agree");
      }
    }
    return layout_.map(then, then.shape, [&](std::size_t index) {
      if (const auto known = condition.terms[index]->uniform()) {
        return (*known != 0 ? then : otherwise).terms[index];
      }
      return terms_.make(
          {.op = Op::select,
           .width = then.width(),
           .inputs = {condition.terms[index], then.terms[index], otherwise.terms[index]}});
    });
  }

  Tensor sum() {
    require_attribute("keep_dims", 0);
    Tensor tensor = data(0);
    const std::size_t along = axis(1, tensor.shape.size());
    if (tensor.rows == Rows::one && tensor.shape.size() == 1) {
      const Integers counts = integers(0, model_limits::types);
      return {Rows::one, {}, {terms_.uniform(std::reduce(counts.begin(), counts.end()), 1)}};
    }
    if (tensor.rows != Rows::per_atom || tensor.terms.size() != layout_.ntypes() || along != 1 ||
        tensor.shape != Shape{Layout::frames, layout_.atoms()}) {
      fail("it is not a sum over all atoms");
    }
    return {Rows::summed, {Layout::frames}, std::move(tensor.terms)};
  }

  Tensor matmul() {
    require_attribute("transpose_a", 0);
    require_attribute("transpose_b", 0);
    const Tensor& x = data(0);
    const Tensor& matrix = data(1);
    const Term* weight = &constant_of(matrix);
    const std::size_t rows = layout_.row_count(x);
    if (x.shape.size() != 2 || matrix.shape.size() != 2 || x.shape[1] != matrix.shape[0] ||
        x.shape[0] % rows != 0) {
      fail("the shapes of the inputs do not agree");
    }
    const std::size_t groups = x.shape[0] / rows;
    return layout_.map(x, {x.shape[0], matrix.shape[1]}, [&](std::size_t index) {
      return terms_.make({.op = Op::matmul,
                          .width = product(groups, matrix.shape[1]),
                          .inputs = {x.terms[index], weight},
                          .groups = groups});
    });
  }

  // Aᵀ · B for each atom, where B has `columns` columns and `term_for` gives the product's term.
  Tensor transposed_product(const Tensor& a, std::size_t columns,
                            const std::function<Term(std::size_t)>& term_for) {
    if (a.rows != Rows::per_atom || a.shape.size() != 3 || a.shape[0] != layout_.row_count(a)) {
      fail("the input is not one matrix per atom");
    }
    const std::size_t width = product(a.shape[2], columns);
    return layout_.map(a, {a.shape[0], a.shape[2], columns}, [&](std::size_t index) {
      if (a.width() == 0 || a.terms[index]->is_zero()) return terms_.uniform(0, width);
      Term term = term_for(index);
      term.width = width;
      term.groups = a.shape[1];
      return terms_.make(std::move(term));
    });
  }

  Tensor contract() {
    require_attribute("adj_x", 1);
    require_attribute("adj_y", 0);
    const Tensor& a = data(0);
    const Tensor& b = data(1);
    if (!a.same_rows(b) || a.shape.size() != 3 || b.shape.size() != 3 || a.shape[1] != b.shape[1] ||
        (a.shape[1] > 0 && a.shape[0] != b.shape[0])) {
      fail("the shapes of the inputs do not agree");
    }
    return transposed_product(a, b.shape[2], [&](std::size_t index) {
      return Term{.op = Op::contract, .inputs = {a.terms[index], b.terms[index]}};
    });
  }

  // DeePMD-kit's own ops.

  Tensor tabulate() {
    const Term* table = &constant_of(data(0));
    const Term* ranges = &constant_of(data(1));
    const Tensor& x = data(2);
    const Tensor& a = data(3);
    const std::int64_t channels = to_whole(node_->attribute("last_layer_size").number);
    if (channels < 1 || !x.same_rows(a)) fail("the shapes of the inputs do not agree");
    return transposed_product(a, channels, [&](std::size_t index) {
      return Term{.op = Op::tabulate, .inputs = {x.terms[index], a.terms[index], table, ranges}};
    });
  }

  Tensor environment() {
    const Shape sel = read_sel(*node_);
    const Tensor& coordinates = data(0);
    const Tensor& types = data(1);
    const Integers counts = integers(2, model_limits::types + 2);
    bool as_fed = sel.size() == layout_.ntypes() && coordinates.terms.size() == sel.size() &&
                  types.terms.size() == sel.size() && std::ranges::equal(counts, atom_counts()) &&
                  data(3).terms[0]->op == Op::box && data(4).terms[0]->op == Op::mesh;
    for (std::size_t type = 0; as_fed && type < sel.size(); ++type) {
      as_fed = coordinates.terms[type]->op == Op::coordinates &&
               types.terms[type]->uniform() == static_cast<double>(type);
    }
    if (!as_fed) fail("it does not take the atoms as they are given");

    const std::size_t width = 4 * std::reduce(sel.begin(), sel.end());
    const Term* mean = &constant_of(data(5));
    const Term* deviation = &constant_of(data(6));
    if (mean->width != sel.size() * width || deviation->width != mean->width) {
      fail("the statistics do not fit sel");
    }
    const Term* term =
        terms_.make({.op = Op::environment, .width = width, .inputs = {mean, deviation}});
    return {
        Rows::per_atom, {Layout::frames, layout_.atoms() * width}, std::vector(sel.size(), term)};
  }

  const Graph& graph_;
  Terms& terms_;
  Layout layout_;
  std::unordered_map<const Node*, Tensor> tensors_;
  // The node in hand, and whether the imaginary counts have reached its sizes or its values.
  const Node* node_ = nullptr;
  bool sized_by_counts_ = false;
  bool fed_by_counts_ = false;
};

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

bool is_environment(const Node& node) {
  return node.op == "ProdEnvMatA" || node.op == "DescrptSeA" || node.op == "DescrptNorot";
}

std::vector<std::size_t> read_sel(const Node& environment) {
  const Integers& given = environment.attribute("sel_a").integers;
  if (given.empty() || given.size() > model_limits::types) {
    fail("the number of types is {}, expected 1 to {}", given.size(), model_limits::types);
  }
  std::size_t slots = 0;
  for (const std::size_t count : given) slots += std::min(count, model_limits::sel + 1);
  if (slots < 1 || slots > model_limits::sel) {
    fail("the sum of sel is not within 1 to the limit of {}", model_limits::sel);
  }
  return {given.begin(), given.end()};
}

std::vector<const Term*> trace_atomic_energies(const Graph& graph,
                                               std::span<const Node* const> path, Terms& terms) {
  const auto environment = std::find_if(path.begin(), path.end(),
                                        [](const Node* node) { return is_environment(*node); });
  if (environment == path.end()) {
    fail("the energy does not come from a known descriptor (supported: se_e2_a)");
  }
  const std::size_t ntypes =
      with_context(describe(**environment), [&] { return read_sel(**environment).size(); });
  count_constants(path, terms);

  Tracer tracer(graph, ntypes, terms);
  for (const Node* node : path.first(path.size() - 1)) tracer.trace(*node);
  const Tensor& energy = tracer.trace(*path.back());
  if (energy.rows != Rows::summed) fail("{} is not a sum over atoms", describe(*path.back()));
  return energy.terms;
}

}  // namespace dpsinter::tensorflow
