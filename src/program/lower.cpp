#include "program/lower.h"

#include <algorithm>

#include "core/error.h"
#include "program/lower_descriptor.h"
#include "program/slots.h"

namespace dpsinter::program {
namespace {

std::optional<std::string> uncovered_feature(const Model& model) {
  const Block& block = model.blocks.at(0);
  const auto* atten = std::get_if<SeAtten>(&block.family);
  if (model.blocks.size() > 1) return "a hybrid descriptor";
  if (atten == nullptr && !std::holds_alternative<SeA>(block.family))
    return fmt::format("the descriptor {}", block.name());
  if (atten != nullptr && !atten->layers.empty()) return "se_atten with attention layers";
  if (model.short_range) return "a short-range table (use_srtab)";
  if (slots_of(model).count() == 0) return "a sel of zero";
  for (const Fitting& fitting : model.fittings) {
    for (const Layer& layer : fitting.network.layers) {
      if (layer.rounding) return "a model with quantised activations";
    }
  }
  return std::nullopt;
}

// In older models the last layer's bias is the atom's energy bias, so it moves to float64.
bool ends_in_bias(const Network& network) {
  const Layer& last = network.layers.back();
  return last.activation.kind == Activation::Kind::linear && last.timestep.empty();
}

class LoweredFitting {
 public:
  // The first of `inputs` is D, and the second, if `appended` is not 0, the rest of the descriptor.
  LoweredFitting(const Model& model, const Centres& centres, std::vector<Value> inputs,
                 std::int64_t appended)
      : model_(model), centres_(centres), size_(inputs[0].width()), input_(concat(inputs, 1)) {
    if (model.fparam.size() + model.aparam.size() > 0) {
      std::vector<double> kept(size_ + appended);
      kept.resize(model.input_size(), 1);
      vacuum_ = input_ * input_.builder->constant(Array::of(std::move(kept)));
    }
    for (std::size_t net = 0; net < (model.shares_fitting() ? 1 : model.ntypes()); ++net) add(net);
  }

  Value atomic_energy() const {
    const std::vector<double> biases = energy_biases(model_);
    const auto bias = [&](std::size_t type) { return std::vector{biases[type]}; };
    return cast(energy_, Element::float64) + centres_.look_up({1}, bias, Element::float64);
  }

  Value by_descriptor;

 private:
  // Shapes are fixed, so every atom goes through each net, with zeros if it has another.
  void add(std::size_t net) {
    const auto own = [&](std::size_t type) { return model_.shares_fitting() || type == net; };
    const auto column = [&](const auto& value) {
      return centres_.look_up(
          {1}, [&](std::size_t type) { return std::vector{own(type) ? value(type) : 0.0}; });
    };
    Network network = model_.network_of(net);
    if (ends_in_bias(network)) network.layers.back().bias = {};
    const LoweredNetwork lowered(*input_.builder, network, fmt::format("fitting.{}", net), 0);
    const Value mask = column([](std::size_t) { return 1.0; });
    const Value scale = column([&](std::size_t type) { return model_.out_scale[type]; });
    const LoweredNetwork::Pass pass = lowered.forward(input_ * mask);
    accumulate(energy_, pass.output * scale);
    accumulate(by_descriptor, slice(lowered.backward(pass, scale), 1, 0, size_));

    const bool subtracts = model_.shares_fitting()
                               ? std::ranges::any_of(model_.fittings, &Fitting::subtract_vacuum)
                               : model_.fittings[net].subtract_vacuum;
    if (vacuum_.builder == nullptr || !subtracts) return;
    const Value weight = column([&](std::size_t type) {
      return model_.fittings[type].subtract_vacuum ? model_.out_scale[type] : 0.0;
    });
    energy_ = energy_ - lowered.forward(vacuum_ * mask).output * weight;
  }

  const Model& model_;
  const Centres& centres_;
  std::int64_t size_;
  Value input_;
  Value vacuum_;  // The input with no descriptor. Empty where its energy is a constant.
  Value energy_;
};

// The fitting nets' inputs after the descriptor.
void add_parameters(const Model& model, const Centres& centres, std::vector<Value>& inputs) {
  Builder& builder = *centres.column.builder;
  if (!model.type_input.empty()) {
    inputs.push_back(centres.look_up({static_cast<std::int64_t>(model.type_input_size())},
                                     [&](std::size_t type) {
                                       return take(model.type_input, {&type, 1}).values;
                                     }));
  }
  const auto add = [&](const std::string& name, const InputScaling& scaling, Shape shape) {
    if (scaling.size() == 0) return;
    shape.push_back(std::ssize(scaling.mean.values));
    const Value given = builder.input(name, Element::float32, std::move(shape));
    inputs.push_back((given - builder.constant(scaling.mean)) *
                     builder.constant(scaling.inverse_std) * below(-0.5, centres.column));
  };
  add("fparam", model.fparam, {});
  add("aparam", model.aparam, {each_atom});
}

// The whole of a pair's virial goes to the neighbour, as in the engines.
std::vector<Output> assemble(Value atomic_energy, Value offsets, Value neighbors, Value gradient) {
  const std::int64_t slots = neighbors.width();
  const Value targets = as_indices(reshape(larger(neighbors, 0.0), {-slots, 1}));
  const Value pull = -1.0 * reshape(gradient, {-slots, 3});
  const Value forces = scatter_add(reshape(sum(gradient, 1), {each_atom, 3}), targets, pull);
  const Value pair_virial =
      reshape(reshape(pull, {-slots, 3, 1}) * reshape(offsets, {-slots, 1, 3}), {-slots, 9});
  const Value zeros =
      slice(neighbors, 1, 0, 1) * offsets.builder->constant({9}, std::vector(9, 0.0));
  const Value atomic_virial = scatter_add(zeros, targets, pair_virial);
  // Rounding in a sum over many atoms would outgrow that in each.
  const Value virial = sum(cast(atomic_virial, Element::float64), 0);
  return {{"energy", reshape(sum(atomic_energy, 0), {1}).id},
          {"atomic_energy", reshape(atomic_energy, {each_atom}).id},
          {"forces", forces.id},
          {"virial", reshape(virial, {3, 3}).id},
          {"atomic_virial", reshape(atomic_virial, {each_atom, 3, 3}).id}};
}

}  // namespace

void require_covered(const Model& model) {
  if (const auto feature = uncovered_feature(model)) {
    throw Unsupported(fmt::format(
        "{} cannot be exported or transferred (covered: se_e2_a, and se_atten and se_atten_v2 "
        "with no attention layers). It can be distilled into a model that can: see "
        "docs/compression.md",
        *feature));
  }
}

std::vector<double> energy_biases(const Model& model) {
  std::vector<double> biases;
  for (std::size_t type = 0; type < model.ntypes(); ++type) {
    const Network& network = model.network_of(type);
    double bias = ends_in_bias(network) ? network.layers.back().bias[0] : 0;
    if (model.fittings[type].subtract_vacuum) {
      std::vector<double> input(model.descriptor_size());
      std::ranges::copy(model.type_input_of(type), std::back_inserter(input));
      // With fparam or aparam the vacuum's energy varies, and the program subtracts it.
      bias = input.size() < model.input_size() ? 0 : bias - outputs_of(network, input)[0];
    }
    biases.push_back(model.out_scale[type] * (bias + model.atom_bias[type]) + model.out_bias[type]);
  }
  return biases;
}

Program lower(const Model& model) {
  require_covered(model);
  const Block& block = model.blocks[0];
  const auto slots = static_cast<std::int64_t>(slots_of(model).count());
  Builder builder;
  const Value offsets = builder.input("offsets", Element::float32, {each_atom, slots, 3});
  const Value neighbors =
      cast(builder.input("neighbors", Element::int32, {each_atom, slots}), Element::float32);
  const Centres centres(builder.input("types", Element::int32, {each_atom}), model.ntypes());

  const LoweredDescriptor descriptor(block, centres, offsets, neighbors);
  std::vector<Value> inputs = {descriptor.values};
  const auto appended = static_cast<std::int64_t>(block.outputs()) - descriptor.values.width();
  if (appended > 0) {
    inputs.push_back(centres.look_up({appended}, [&](std::size_t type) {
      return take(block.types.values, {&type, 1}).values;
    }));
  }
  add_parameters(model, centres, inputs);
  const LoweredFitting fitting(model, centres, inputs, appended);
  const std::vector<Output> outputs = assemble(fitting.atomic_energy(), offsets, neighbors,
                                               descriptor.backward(fitting.by_descriptor));
  return std::move(builder).finish(outputs);
}

}  // namespace dpsinter::program
