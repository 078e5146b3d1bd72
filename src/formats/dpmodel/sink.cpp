#include "formats/dpmodel/sink.h"

namespace dpsinter::dpmodel {
namespace {

std::string activation_name(const Activation& activation) {
  if (activation.kind == Activation::Kind::silut)
    return fmt::format("silut:{}", activation.threshold);
  return std::string(name_of(activation.kind));
}

}  // namespace

Json shape_of(const Network& network, std::size_t plain) {
  Json shape = {{"neuron", Json::array()}, {"activation_function", "tanh"}, {"resnet_dt", false}};
  for (std::size_t index = 0; index + plain < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    shape["neuron"].push_back(layer.outputs());
    if (index == 0) shape["activation_function"] = activation_name(layer.activation);
    if (!layer.timestep.empty()) shape["resnet_dt"] = true;
  }
  return shape;
}

Json Sink::rounded(Array array) const {
  if (array.empty()) return nullptr;
  array.cast(dtype);
  return store(array);
}

Json Sink::layer(const Layer& source) const {
  const bool linear = source.activation.kind == Activation::Kind::linear;
  return {{"@class", "Layer"},
          {"@version", 2},
          {"bias", !source.bias.empty()},
          {"trainable", true},
          {"use_timestep", !source.timestep.empty()},
          {"activation_function", linear ? "none" : activation_name(source.activation)},
          {"resnet", source.residual},
          {"precision", name_of(dtype)},
          {"@variables",
           {{"w", rounded(source.weight)},
            {"b", rounded(source.bias)},
            {"idt", rounded(source.timestep)}}}};
}

Json Sink::network(const Network& source, bool fitting) const {
  Json json = shape_of(source, fitting ? 1 : 0);
  json.update({{"@class", fitting ? "FittingNetwork" : "EmbeddingNetwork"},
               {"@version", fitting ? 1 : 2},
               {"in_dim", source.inputs()},
               {"precision", name_of(dtype)},
               {fitting ? "bias_out" : "bias", !source.layers.back().bias.empty()}});
  if (fitting) json["out_dim"] = source.outputs();
  for (const Layer& one : source.layers) json["layers"].push_back(layer(one));
  return json;
}

Json Sink::collection(const Json& networks, std::size_t axes, bool fitting) const {
  return {{"@class", "NetworkCollection"},
          {"@version", 1},
          {"ndim", axes},
          {"ntypes", model.ntypes},
          {"network_type", fitting ? "fitting_network" : "embedding_network"},
          {"networks", networks}};
}

}  // namespace dpsinter::dpmodel
