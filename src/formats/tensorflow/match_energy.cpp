// An atom's energy: a fitting net, perhaps less its value in a vacuum, then biases and a scale.
#include "core/error.h"
#include "formats/tensorflow/match.h"

namespace dpsinter::tensorflow {
namespace {

// energy = scale · (core + bias) + out_bias
struct Adjusted {
  const Term* core;
  double bias = 0;
  double scale = 1;
  double out_bias = 0;
};

Adjusted match_adjustments(const Term* energy, Terms& terms) {
  Adjusted adjusted{energy};
  std::vector<std::pair<Op, double>> outermost_first;
  while (!is_affine(adjusted.core)) {
    const Op op = adjusted.core->op == Op::add ? Op::add : Op::multiply;
    const auto split = split_constant(adjusted.core, op);
    if (!split) break;
    terms.count_steps(1);
    outermost_first.emplace_back(op, split->constant->value(0));
    adjusted.core = split->other;
  }
  bool scaled = false;
  for (auto step = outermost_first.rbegin(); step != outermost_first.rend(); ++step) {
    const auto [op, number] = *step;
    if (op == Op::add) {
      (scaled ? adjusted.out_bias : adjusted.bias) += number;
    } else {
      adjusted.scale *= number;
      adjusted.out_bias *= number;
      scaled = true;
    }
  }
  return adjusted;
}

// (input - mean) · inverse_std, or the bare input in DeePMD-kit 1.0.
std::optional<InputScaling> match_parameter(const Term* term, Op input, Terms& terms) {
  const std::size_t width = term->width;
  if (term->op == input) {
    return InputScaling{Array::of(std::vector(width, 0.0)), Array::of(std::vector(width, 1.0))};
  }
  const auto scaled = split_constant(term, Op::multiply);
  if (!scaled || scaled->other->op != Op::subtract || scaled->other->inputs[0]->op != input) {
    return std::nullopt;
  }
  InputScaling scaling{terms.expand(*scaled->other->inputs[1], {width}),
                       terms.expand(*scaled->constant, {width})};
  scaling.mean.dtype = scaling.inverse_std.dtype = DType::float64;
  return scaling;
}

struct FittingNet {
  Network network;
  const Term* descriptor;
  InputScaling fparam;
  InputScaling aparam;

  bool same_parameters(const InputScaling& frame, const InputScaling& atom) const {
    return fparam == frame && aparam == atom;
  }
};

FittingNet match_fitting_net(const Term* output, Terms& terms) {
  if (!is_affine(output)) refuse(*output, "the last layer of a fitting net");
  MatchedNetwork matched = match_network(output, terms);
  FittingNet net{std::move(matched.network), matched.input};
  // Each kind of parameter is appended by a concatenation of its own.
  const auto take = [&](Op input, InputScaling& scaling) {
    const Term& joined = *net.descriptor;
    if (joined.op != Op::concat || joined.groups != 1 || joined.inputs.size() != 2) return;
    if (auto found = match_parameter(joined.inputs[1], input, terms)) {
      scaling = std::move(*found);
      net.descriptor = joined.inputs[0];
    }
  };
  take(Op::aparam, net.aparam);
  take(Op::fparam, net.fparam);
  return net;
}

// `atom_ener` makes the core net - vacuum or, before DeePMD-kit 2.2, net + (atom_ener - vacuum).
// Returns the second term, if there is one, and leaves the first as the core.
const Term* split_vacuum(Adjusted& energy) {
  const Term& core = *energy.core;
  if (core.op == Op::subtract) {
    energy.core = core.inputs[0];
    return core.inputs[1];
  }
  if (core.op != Op::add || core.inputs[1]->op != Op::subtract) return nullptr;
  const Term& shift = *core.inputs[1];
  if (!shift.inputs[0]->is_constant()) return nullptr;
  energy.core = core.inputs[0];
  energy.bias += shift.inputs[0]->value(0);
  return shift.inputs[1];
}

}  // namespace

Model match_energy(std::span<const Term* const> energies, Terms& terms) {
  Model model;
  std::vector<const Term*> descriptors;
  std::vector<double> biases;
  std::vector<double> scales;
  std::vector<double> out_biases;
  for (const Term* term : energies) {
    Adjusted energy = match_adjustments(term, terms);
    const Term* vacuum = split_vacuum(energy);
    FittingNet net = match_fitting_net(energy.core, terms);
    if (descriptors.empty()) {
      model.fparam = net.fparam;
      model.aparam = net.aparam;
    } else if (!net.same_parameters(model.fparam, model.aparam)) {
      refuse(*energy.core, "the same fparam and aparam for every type");
    }
    if (vacuum != nullptr) {
      const FittingNet empty = match_fitting_net(vacuum, terms);
      if (!empty.descriptor->is_zero() || empty.network != net.network ||
          !empty.same_parameters(net.fparam, net.aparam)) {
        refuse(*vacuum, "the same fitting net with a descriptor of zeros");
      }
    }
    descriptors.push_back(net.descriptor);
    model.fittings.push_back({std::move(net.network), vacuum != nullptr});
    biases.push_back(energy.bias);
    scales.push_back(energy.scale);
    out_biases.push_back(energy.out_bias);
  }
  model.atom_bias = Array::of(std::move(biases));
  model.out_scale = Array::of(std::move(scales));
  model.out_bias = Array::of(std::move(out_biases));
  model.blocks.emplace_back(match_se_a(descriptors, terms, model.caveats));
  return model;
}

}  // namespace dpsinter::tensorflow
