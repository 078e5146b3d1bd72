#include "program/lower_fitting.h"

#include <fmt/format.h>

#include "model/readout.h"
#include "program/lower.h"

namespace dpsinter::program {
namespace {

class FittingWriter {
 public:
  FittingWriter(const Model& model, const Centres& centres, const std::vector<Value>& inputs,
                std::int64_t appended)
      : model_(model),
        head_(model.head()),
        centres_(centres),
        size_(inputs[0].width()),
        input_(concat(inputs, 1)) {
    if (model.takes_parameters()) {
      std::vector<double> kept(size_ + appended);
      kept.resize(model.input_size(), 1);
      vacuum_ = input_ * input_.builder->constant(Array::of(std::move(kept)));
    }
    for (std::size_t net = 0; net < head_.nets.size(); ++net) add(net);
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
    const auto own = [&](std::size_t type) { return head_.net_index[type] == net; };
    const auto column = [&](const auto& value) {
      return centres_.look_up(
          {1}, [&](std::size_t type) { return std::vector{own(type) ? value(type) : 0.0}; });
    };
    // In older models the last layer's bias is the atom's energy bias, so it moves to float64.
    Network network = head_.nets[net];
    network.layers.back().bias = {};
    const LoweredNetwork lowered(*input_.builder, network, fmt::format("fitting.{}", net), 0);
    const Value mask = column([](std::size_t) { return 1.0; });
    const Value scale = column([&](std::size_t type) { return readout_of(head_, type).scale; });
    const LoweredNetwork::Pass pass = lowered.forward(input_ * mask);
    accumulate(energy_, pass.output * scale);
    accumulate(by_descriptor, slice(lowered.backward(pass, scale), 1, 0, size_));

    const auto subtracts = [&](std::size_t type) {
      return own(type) && head_.subtracts_vacuum[type];
    };
    bool any_subtracts = false;
    for (std::size_t type = 0; type < model_.ntypes; ++type) any_subtracts |= subtracts(type);
    if (vacuum_.builder == nullptr || !any_subtracts) return;
    const Value weight = column(
        [&](std::size_t type) { return subtracts(type) ? readout_of(head_, type).scale : 0.0; });
    energy_ = energy_ - lowered.forward(vacuum_ * mask).output * weight;
  }

  const Model& model_;
  const Head& head_;
  const Centres& centres_;
  std::int64_t size_;
  Value input_;
  Value vacuum_;  // The input with no descriptor. Empty where its energy is a constant.
  Value energy_;
};

}  // namespace

std::vector<double> energy_biases(const Model& model) {
  const Head& head = model.head();
  std::vector<double> biases(model.ntypes);
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    const double last_bias = head.net_of(type).layers.back().bias[0];
    // If the vacuum term varies, the program subtracts all of it but the last layer's bias.
    const double vacuum = constant_vacuum(model, head, type).value_or(last_bias);
    biases[type] = readout_of(head, type).value(last_bias, vacuum);
  }
  return biases;
}

LoweredFitting lower_fitting(const Model& model, const Centres& centres,
                             const std::vector<Value>& inputs, std::int64_t appended) {
  const FittingWriter writer(model, centres, inputs, appended);
  return {writer.atomic_energy(), writer.by_descriptor};
}

}  // namespace dpsinter::program
