#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "formats/tensorflow/match.h"
#include "model/validate.h"

namespace dpsinter::tensorflow {
namespace {

using Kind = Activation::Kind;

// The helpers below give null where the term has another form, and take null, so that they chain.

const Term* argument_of(const Term* term, Kind function) {
  const bool fits = term != nullptr && term->op == Op::function && term->function == function;
  return fits ? term->inputs[0] : nullptr;
}

// The other side of a sum or product that has `known` on one side.
const Term* beside(const Term* term, Op op, const Term* known) {
  if (term == nullptr || term->op != op) return nullptr;
  if (term->inputs[0] == known) return term->inputs[1];
  return term->inputs[1] == known ? term->inputs[0] : nullptr;
}

const Term* beside(const Term* term, Op op, double number) {
  const auto split = split_constant(term, op);
  return split && is_number(split->constant, number) ? split->other : nullptr;
}

// x of x · sigmoid(x).
const Term* silu_argument(const Term* term) {
  if (term->op != Op::multiply) return nullptr;
  for (const Term* x : term->inputs) {
    if (argument_of(beside(term, Op::multiply, x), Kind::sigmoid) == x) return x;
  }
  return nullptr;
}

struct Activated {
  Activation activation;
  const Term* argument;
};

// The GELU of x whose gate, 1 + tanh(√(2/π) · (x + 0.044715 · x³)), is `term`.
std::optional<Activated> match_gelu_gate(const Term* term, const Term* x) {
  const Term* inner =
      beside(argument_of(beside(term, Op::add, 1.0), Kind::tanh), Op::multiply, gelu_scale);
  const Term* cubic = beside(inner, Op::add, x);
  const Term* cube = beside(cubic, Op::multiply, gelu_cubic(Kind::gelu));
  if (cube == nullptr || cube->op != Op::power || cube->inputs[0] != x ||
      !is_number(cube->inputs[1], 3)) {
    return std::nullopt;
  }
  const bool rounded = beside(cubic, Op::multiply, cube)->uniform() == gelu_cubic(Kind::gelu_tf);
  return Activated{{rounded ? Kind::gelu_tf : Kind::gelu}, x};
}

// x · (gate / 2) as in DeePMD-kit 1.2, or (x / 2) · gate as in TensorFlow.
std::optional<Activated> match_gelu(const Term* term) {
  if (term->op != Op::multiply) return std::nullopt;
  for (const Term* side : term->inputs) {
    const Term* halved = beside(side, Op::multiply, 0.5);
    const Term* other = beside(term, Op::multiply, side);
    if (halved == nullptr) continue;
    if (const auto gelu = match_gelu_gate(halved, other)) return gelu;
    if (const auto gelu = match_gelu_gate(other, halved)) return gelu;
  }
  return std::nullopt;
}

// x < threshold ? silu(x) : tanh(slope · (x - threshold)) + offset
std::optional<Activated> match_silut(const Term* term) {
  if (term->op != Op::select || term->inputs[0]->op != Op::less) return std::nullopt;
  const Term* x = term->inputs[0]->inputs[0];
  const std::optional<double> threshold = term->inputs[0]->inputs[1]->uniform();
  const auto raised = split_constant(term->inputs[2], Op::add);
  if (!threshold || !raised || silu_argument(term->inputs[1]) != x) return std::nullopt;
  const auto scaled = split_constant(argument_of(raised->other, Kind::tanh), Op::multiply);
  if (!scaled) return std::nullopt;
  const Term* shifted = scaled->other;
  const std::optional<double> slope = scaled->constant->uniform();
  const std::optional<double> offset = raised->constant->uniform();
  if (!slope || !offset || shifted->op != Op::subtract || shifted->inputs[0] != x ||
      shifted->inputs[1]->uniform() != threshold) {
    return std::nullopt;
  }
  return Activated{{Kind::silut, *threshold, *slope, *offset}, x};
}

Activated match_activation(const Term* term) {
  if (term->op == Op::function) return {{term->function}, term->inputs[0]};
  if (const Term* x = silu_argument(term)) return {{Kind::silu}, x};
  if (const auto gelu = match_gelu(term)) return *gelu;
  return match_silut(term).value_or(Activated{{Kind::linear}, term});
}

// activation(x · W + b) * timestep, with its constants not yet copied.
struct Branch {
  const Term* matmul;
  const Term* bias;
  const Term* timestep;
  Activation activation;

  const Term* input() const { return matmul->inputs[0]; }
};

std::optional<Branch> match_branch(const Term* term) {
  const auto stepped = split_constant(term, Op::multiply);
  const auto [activation, argument] = match_activation(stepped ? stepped->other : term);
  const auto biased = split_constant(argument, Op::add);
  if (!biased || biased->other->op != Op::matmul) return std::nullopt;
  return Branch{biased->other, biased->constant, stepped ? stepped->constant : nullptr, activation};
}

// The branch of a residual layer, whose other side is its input, alone or twice in a row.
std::optional<Branch> match_residual(const Term* term) {
  if (term->op != Op::add) return std::nullopt;
  for (const Term* side : term->inputs) {
    const std::optional<Branch> branch = match_branch(side);
    if (!branch) continue;
    const Term* x = branch->input();
    const Term* skip = beside(term, Op::add, side);
    const bool doubled = skip->op == Op::concat && skip->groups == branch->matmul->groups &&
                         skip->inputs == std::vector{x, x};
    if ((skip == x || doubled) && skip->width == side->width) return branch;
  }
  return std::nullopt;
}

MatchedLayer layer_of(const Branch& branch, bool residual) {
  const Term& matmul = *branch.matmul;
  if (matmul.width == 0) refuse(matmul, "a layer with outputs");
  return {matmul.inputs[1],
          branch.bias,
          branch.timestep,
          branch.input()->width / matmul.groups,
          matmul.width / matmul.groups,
          branch.activation,
          residual};
}

}  // namespace

std::optional<WithConstant> split_constant(const Term* term, Op op) {
  if (term == nullptr || term->op != op) return std::nullopt;
  if (term->inputs[1]->is_constant()) return WithConstant{term->inputs[0], term->inputs[1]};
  if (term->inputs[0]->is_constant()) return WithConstant{term->inputs[1], term->inputs[0]};
  return std::nullopt;
}

// TensorFlow's GELU widens a float32 literal.
bool is_number(const Term* term, double value) {
  const std::optional<double> given = term->uniform();
  if (!given) return false;
  const double single = dpsinter::round_to(DType::float32, value);
  return *given == dpsinter::round_to(term->values.dtype, value) || *given == single ||
         (term->values.dtype == DType::float32 && *given == round_to(Element::bfloat16, value));
}

Layer MatchedLayer::copy(Terms& terms) const {
  return {.weight = terms.expand(*weight, {inputs, outputs}),
          .bias = terms.expand(*bias, {outputs}),
          .timestep = timestep != nullptr ? terms.expand(*timestep, {outputs}) : Array{},
          .activation = activation,
          .residual = residual};
}

Network MatchedNetwork::copy(Terms& terms) const {
  Network network;
  for (const MatchedLayer& layer : layers) network.layers.push_back(layer.copy(terms));
  return network;
}

MatchedLayer match_affine(const Term* term, const Term*& input) {
  const std::optional<Branch> branch = is_affine(term) ? match_branch(term) : std::nullopt;
  if (!branch) refuse(*term, "a linear layer");
  input = branch->input();
  return layer_of(*branch, false);
}

bool is_affine(const Term* term) {
  const auto biased = split_constant(term, Op::add);
  return biased && biased->other->op == Op::matmul;
}

MatchedNetwork match_network(const Term* output, Terms& terms) {
  MatchedNetwork matched{.input = output};
  std::vector<MatchedLayer>& layers = matched.layers;
  while (true) {
    const std::optional<Branch> residual = match_residual(matched.input);
    const std::optional<Branch> branch = residual ? residual : match_branch(matched.input);
    if (!branch) break;
    if (layers.size() == model_limits::layers) {
      fail("a network has more layers than the limit of {}", model_limits::layers);
    }
    terms.count_steps(1);
    layers.push_back(layer_of(*branch, residual.has_value()));
    matched.input = branch->input();
  }
  if (layers.empty()) refuse(*output, "a layer with a known activation");
  std::reverse(layers.begin(), layers.end());
  return matched;
}

}  // namespace dpsinter::tensorflow
