#include "formats/dpmodel/write_document.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/log.h"
#include "formats/dpmodel/document.h"

namespace dpsinter::dpmodel {
namespace {

using formats::Json;

[[noreturn]] void cannot(std::string_view why) { fail("DeePMD-kit cannot represent it: {}", why); }

std::string activation_name(const Activation& activation) {
  if (activation.kind == Activation::Kind::silut)
    return fmt::format("silut:{}", activation.threshold);
  return std::string(name_of(activation.kind));
}

// What DeePMD-kit's input file says of a network. Its last `plain` layers are not counted.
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

// The pairs, each once, for which `holds`. DeePMD-kit's lists apply in both orders.
template <typename Holds>
Json pair_list(const SeABlock& block, Holds holds) {
  Json list = Json::array();
  for (std::size_t a = 0; a < block.ntypes(); ++a) {
    for (std::size_t b = a; b < block.ntypes(); ++b) {
      const auto matters = [&](std::size_t type) { return block.sel[type] > 0; };
      const bool there = matters(b) && holds(block.pair(a, b));
      const bool back = matters(a) && holds(block.pair(b, a));
      if (matters(a) && matters(b) && there != back)
        cannot("it excludes a pair of types in one order only");
      if (there || back) list.push_back(Json::array({a, b}));
    }
  }
  return list;
}

class Writer {
 public:
  Writer(const Model& model, const std::function<Json(const Array&)>& store)
      : model_(model), store_(store), dtype_(std::max(model.precision(), DType::float32)) {}

  Json write() const {
    if (model_.type_map.empty()) cannot("it names no elements; add --name-types");
    if (back_ends_disagree(model_)) {
      log_warning(
          "DeePMD-kit's back ends differ in their skip connections at these fitting widths, so "
          "converting or compressing the .dp further can change its results; check them");
    }
    Json descriptors = Json::array();
    Json hidden = Json::array();
    std::vector<double> input_scale;
    for (const Block& any : model_.blocks) {
      std::visit(
          [&](const SeABlock& block) {
            descriptors.push_back(descriptor(block));
            for (const Json& pair : pair_list(
                     block, [](const TypePair& p) { return p.exclusion == Exclusion::hidden; })) {
              if (std::ranges::count(formats::to_list(hidden), pair) == 0) hidden.push_back(pair);
            }
            // DeePMD-kit divides T by the sum of today's `sel`.
            const double slots = std::accumulate(block.sel.begin(), block.sel.end(), 0.0);
            input_scale.insert(input_scale.end(), block.outputs(),
                               std::pow(slots / block.normalization, 2));
          },
          any);
    }
    const std::size_t ntypes = model_.ntypes();
    std::vector<double> biases(ntypes);
    for (std::size_t type = 0; type < ntypes; ++type) biases[type] = bias_of(type);
    Json model = {{"@class", "Model"},
                  {"@version", 2},
                  {"type", "standard"},
                  {"type_map", model_.type_map},
                  {"atom_exclude_types", Json::array()},
                  {"pair_exclude_types", hidden},
                  {"rcond", nullptr},
                  {"preset_out_bias", nullptr},
                  {"descriptor", descriptors.size() == 1 ? descriptors[0]
                                                         : Json{{"@class", "Descriptor"},
                                                                {"@version", 1},
                                                                {"type", "hybrid"},
                                                                {"list", descriptors}}},
                  {"fitting", fitting(input_scale)},
                  {"@variables",
                   {{"out_bias", store_({{1, ntypes, 1}, biases})},
                    {"out_std", store_({{1, ntypes, 1}, std::vector(ntypes, 1.0)})}}}};
    Json file = {{"software", "dpsinter"},
                 {"model_def_script", script(model)},
                 {"@variables", Json::object()}};
    file["model"] = std::move(model);
    if (model_.min_neighbor_distance) {
      file["@variables"]["min_nbor_dist"] = store_({{}, {*model_.min_neighbor_distance}});
    }
    return file;
  }

 private:
  Json stored(Array array) const {
    if (array.empty()) return nullptr;
    array.cast(dtype_);
    return store_(array);
  }

  Json network(const Network& source, bool fitting) const {
    Json json = shape_of(source, fitting ? 1 : 0);
    json.update({{"@class", fitting ? "FittingNetwork" : "EmbeddingNetwork"},
                 {"@version", fitting ? 1 : 2},
                 {"in_dim", source.inputs()},
                 {"precision", name_of(dtype_)},
                 {fitting ? "bias_out" : "bias", true}});
    if (fitting) json["out_dim"] = 1;
    for (const Layer& layer : source.layers) {
      const bool linear = layer.activation.kind == Activation::Kind::linear;
      json["layers"].push_back(
          {{"@class", "Layer"},
           {"@version", 2},
           {"bias", true},
           {"trainable", true},
           {"use_timestep", !layer.timestep.empty()},
           {"activation_function", linear ? "none" : activation_name(layer.activation)},
           {"resnet", layer.residual},
           {"precision", name_of(dtype_)},
           {"@variables",
            {{"w", stored(layer.weight)},
             {"b", stored(layer.bias)},
             {"idt", stored(layer.timestep)}}}});
    }
    return json;
  }

  Json collection(const Json& networks, std::size_t axes, const char* kind) const {
    return {{"@class", "NetworkCollection"}, {"@version", 1},        {"ndim", axes},
            {"ntypes", model_.ntypes()},     {"network_type", kind}, {"networks", networks}};
  }

  static const Network& embedding_of(const SeABlock& block, std::size_t index) {
    if (block.embeddings.empty()) cannot("it excludes every pair of types");
    const auto* network = std::get_if<Network>(&block.embeddings[index]);
    if (network == nullptr)
      cannot("`dp compress` has replaced its embedding nets; convert the original");
    return *network;
  }

  Json descriptor(const SeABlock& block) const {
    if (block.switch_width <= 0) cannot("its rcut_smth is not below its rcut");
    const std::size_t ntypes = block.ntypes();
    Array mean{{ntypes, std::accumulate(block.sel.begin(), block.sel.end(), std::size_t{0}), 4}};
    Array deviation = mean;
    bool one_side = true;
    std::vector<std::optional<std::size_t>> of_neighbor(ntypes);
    for (std::size_t index = 0; index < block.pairs.size(); ++index) {
      const TypePair& pair = block.pairs[index];
      for (std::size_t slot = 0; slot < block.sel[index % ntypes]; ++slot) {
        // With a mean, the empty slots of an excluded pair would add to T₀ in PyTorch.
        mean.values.insert(mean.values.end(), {pair.embedding ? pair.mean : 0, 0, 0, 0});
        deviation.values.insert(deviation.values.end(), {pair.scalar_std, pair.vector_std,
                                                         pair.vector_std, pair.vector_std});
      }
      if (!pair.embedding) continue;
      one_side &= of_neighbor[index % ntypes].value_or(*pair.embedding) == *pair.embedding;
      of_neighbor[index % ntypes] = pair.embedding;
    }
    // The centre's type runs fastest. An excluded pair needs some network, which is never used.
    Json networks = Json::array();
    for (std::size_t index = 0; index < (one_side ? ntypes : ntypes * ntypes); ++index) {
      const auto chosen =
          one_side ? of_neighbor[index] : block.pair(index % ntypes, index / ntypes).embedding;
      networks.push_back(network(embedding_of(block, chosen.value_or(0)), false));
    }
    Json json = shape_of(embedding_of(block, 0), 0);
    json.update({{"@class", "Descriptor"},
                 {"@version", 2},
                 {"type", "se_e2_a"},
                 {"rcut", block.rcut},
                 {"rcut_smth", block.rcut_smth},
                 {"sel", block.sel},
                 {"axis_neuron", block.axis_neuron},
                 {"set_davg_zero", false},
                 {"precision", name_of(dtype_)},
                 {"embeddings", collection(networks, one_side ? 1 : 2, "embedding_network")},
                 {"env_mat", {{"rcut", block.rcut}, {"rcut_smth", block.rcut_smth}}},
                 {"exclude_types", pair_list(block,
                                             [](const TypePair& p) {
                                               return !p.embedding ||
                                                      p.exclusion == Exclusion::erased;
                                             })},
                 {"env_protection", block.protection},
                 {"type_map", model_.type_map},
                 {"trainable", true},
                 {"type_one_side", one_side},
                 {"spin", nullptr},
                 {"@variables", {{"davg", stored(mean)}, {"dstd", stored(deviation)}}}});
    return json;
  }

  // The type's net with both scales folded in, and without its last bias, which float32 would
  // round.
  Network scaled_net(std::size_t type, const std::vector<double>& input_scale) const {
    Network net = model_.fittings[type].network;
    Layer& first = net.layers.front();
    for (std::size_t i = 0; i < input_scale.size() * first.outputs(); ++i) {
      const double scale = input_scale[i / first.outputs()];
      if (scale != 1 && first.residual)
        cannot("its sel was changed, and its first fitting layer is residual");
      first.weight.values[i] *= scale;
    }
    for (double& weight : net.layers.back().weight.values) weight *= model_.out_scale[type];
    net.layers.back().bias.values[0] = 0;
    return net;
  }

  Json fitting(const std::vector<double>& input_scale) const {
    const std::size_t ntypes = model_.ntypes();
    Json networks = Json::array();
    Json atom_ener = Json::array();
    for (std::size_t type = 0; type < ntypes; ++type) {
      networks.push_back(network(scaled_net(type, input_scale), true));
      atom_ener.push_back(model_.fittings[type].subtract_vacuum ? Json(bias_of(type)) : Json());
    }
    Json json = shape_of(model_.fittings.front().network, 1);
    json.update({{"@class", "Fitting"},
                 {"@version", 4},
                 {"type", "ener"},
                 {"var_name", "energy"},
                 {"ntypes", ntypes},
                 {"dim_descrpt", model_.descriptor_size()},
                 {"dim_out", 1},
                 {"numb_fparam", model_.fparam.size()},
                 {"numb_aparam", model_.aparam.size()},
                 {"dim_case_embd", 0},
                 {"default_fparam", nullptr},
                 {"precision", name_of(dtype_)},
                 {"mixed_types", false},
                 {"nets", collection(networks, 1, "fitting_network")},
                 {"rcond", nullptr},
                 {"exclude_types", Json::array()},
                 {"type_map", model_.type_map},
                 {"tot_ener_zero", false},
                 {"trainable", std::vector(json["neuron"].size() + 1, true)},
                 {"layer_name", nullptr},
                 {"use_aparam_as_mask", false},
                 {"spin", nullptr},
                 {"atom_ener", atom_ener},
                 {"@variables",
                  {{"bias_atom_e", store_({{ntypes, 1}, std::vector(ntypes, 0.0)})},
                   {"case_embd", nullptr},
                   {"fparam_avg", stored(model_.fparam.mean)},
                   {"fparam_inv_std", stored(model_.fparam.inverse_std)},
                   {"aparam_avg", stored(model_.aparam.mean)},
                   {"aparam_inv_std", stored(model_.aparam.inverse_std)}}}});
    return json;
  }

  // Every constant in a type's energy. All go into `out_bias`, which DeePMD-kit adds in float64.
  double bias_of(std::size_t type) const {
    const Fitting& fitting = model_.fittings[type];
    const double last = fitting.subtract_vacuum ? 0 : fitting.network.layers.back().bias[0];
    return model_.out_scale[type] * (last + model_.atom_bias[type]) + model_.out_bias[type];
  }

  // DeePMD-kit builds a model from this part of its input file, and then loads the arrays into it.
  static Json script(const Json& model) {
    const auto picked = [](const Json& from, std::initializer_list<const char*> keys) {
      Json part = Json::object();
      for (const char* key : keys) part[key] = from.at(key);
      return part;
    };
    const auto block = [&](const Json& from) {
      return picked(from, {"type", "rcut", "rcut_smth", "sel", "neuron", "axis_neuron", "resnet_dt",
                           "activation_function", "precision", "type_one_side", "exclude_types",
                           "env_protection"});
    };
    Json json = picked(model, {"type_map", "pair_exclude_types"});
    json["fitting_net"] =
        picked(model["fitting"], {"type", "neuron", "resnet_dt", "activation_function", "precision",
                                  "numb_fparam", "numb_aparam", "atom_ener"});
    const Json& descriptor = model["descriptor"];
    if (!descriptor.contains("list")) {
      json["descriptor"] = block(descriptor);
      return json;
    }
    json["descriptor"]["type"] = "hybrid";
    for (const Json& part : descriptor["list"]) json["descriptor"]["list"].push_back(block(part));
    return json;
  }

  const Model& model_;
  const std::function<Json(const Array&)>& store_;
  DType dtype_;
};

}  // namespace

Json write_document(const Model& model, const std::function<Json(const Array&)>& store) {
  return Writer(model, store).write();
}

}  // namespace dpsinter::dpmodel
