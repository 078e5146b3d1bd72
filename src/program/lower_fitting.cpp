#include "program/lower_fitting.h"

#include <fmt/format.h>

#include <algorithm>

#include "program/lower.h"

namespace dpsinter::program {
namespace {

// In older models the last layer's bias is the atom's energy bias, so it moves to float64.
bool ends_in_bias(const Network& network) {
  const Layer& last = network.layers.back();
  return last.activation.kind == Activation::Kind::linear && last.timestep.empty();
}

class FittingWriter {
 public:
  FittingWriter(const Model& model, const Centres& centres, const std::vector<Value>& inputs,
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

}  // namespace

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

LoweredFitting lower_fitting(const Model& model, const Centres& centres,
                             const std::vector<Value>& inputs, std::int64_t appended) {
  const FittingWriter writer(model, centres, inputs, appended);
  return {writer.atomic_energy(), writer.by_descriptor};
}

}  // namespace dpsinter::program
