#include "formats/dps/architecture.h"

#include "core/text.h"
#include "formats/json.h"

namespace dpsinter::dps {

using namespace formats;

namespace {

template <typename Item, typename Write>
Json write_each(const std::vector<Item>& items, Write write) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

template <typename Read>
auto read_each(const Json& list, Read read) {
  std::vector<decltype(read(list))> items;
  for (const Json& item : to_list(list)) items.push_back(read(item));
  return items;
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json write_layer(const Layer& layer) {
  const Activation& activation = layer.activation;
  Json json = {{"activation", name_of(activation.kind)}, {"residual", layer.residual}};
  if (activation.kind == Activation::Kind::silut) {
    json["silut"] = {{"threshold", activation.threshold},
                     {"slope", activation.slope},
                     {"offset", activation.offset}};
  }
  return json;
}

Layer read_layer(const Json& json) {
  const auto name = json.at("activation").get<std::string>();
  const auto kind = activation_named(name);
  if (!kind) fail("the activation {} is not supported", quote(name));
  Layer layer{.activation = {*kind}, .residual = json.at("residual").get<bool>()};
  if (kind == Activation::Kind::silut) {
    const Json& silut = json.at("silut");
    layer.activation = {*kind, silut.at("threshold"), silut.at("slope"), silut.at("offset")};
  }
  return layer;
}

Json write_embedding(const Embedding& embedding) {
  const auto* network = std::get_if<Network>(&embedding);
  if (network == nullptr) return {{"type", "spline"}};
  return {{"type", "network"}, {"layers", write_each(network->layers, write_layer)}};
}

Embedding read_embedding(const Json& json) {
  const auto type = json.at("type").get<std::string>();
  if (type == "spline") return Spline{};
  if (type != "network") fail("the embedding type {} is not supported", quote(type));
  return Network{read_each(json.at("layers"), read_layer)};
}

Json write_pair(const TypePair& pair) {
  Json json = {{"embedding", or_null(pair.embedding)},
               {"mean", pair.mean},
               {"scalar_std", pair.scalar_std},
               {"vector_std", pair.vector_std},
               {"table", pair.table.has_value()}};
  if (pair.exclusion != Exclusion::none)
    json["exclusion"] = pair.exclusion == Exclusion::hidden ? "hidden" : "erased";
  return json;
}

TypePair read_pair(const Json& json) {
  TypePair pair{.mean = json.at("mean"),
                .scalar_std = json.at("scalar_std"),
                .vector_std = json.at("vector_std")};
  if (!json.at("embedding").is_null()) pair.embedding = to_count(json.at("embedding"));
  if (json.contains("exclusion")) {
    const auto name = json["exclusion"].get<std::string>();
    if (name != "hidden" && name != "erased")
      fail("the exclusion {} needs a newer dpsinter", quote(name));
    pair.exclusion = name == "hidden" ? Exclusion::hidden : Exclusion::erased;
  }
  if (json.at("table").get<bool>()) pair.table.emplace();
  return pair;
}

Json write_block(const SeABlock& block) {
  Json json = {{"type", "se_e2_a"},
               {"rcut", block.rcut},
               {"rcut_smth", block.rcut_smth},
               {"switch_width", block.switch_width},
               {"sel", block.sel},
               {"normalization", block.normalization},
               {"channels", block.channels},
               {"axis_neuron", block.axis_neuron},
               {"embeddings", write_each(block.embeddings, write_embedding)},
               {"pairs", write_each(block.pairs, write_pair)}};
  if (block.protection != 0) json["env_protection"] = block.protection;
  return json;
}

Block read_block(const Json& json) {
  const auto type = json.at("type").get<std::string>();
  if (type != "se_e2_a") fail("descriptor {} is not supported (supported: se_e2_a)", quote(type));
  SeABlock block{.rcut = json.at("rcut"),
                 .rcut_smth = json.at("rcut_smth"),
                 .switch_width = json.at("switch_width")};
  block.protection = json.value("env_protection", 0.0);
  block.sel = read_each(json.at("sel"), to_count);
  block.normalization = json.at("normalization");
  block.channels = to_count(json.at("channels"));
  block.axis_neuron = to_count(json.at("axis_neuron"));
  block.embeddings = read_each(json.at("embeddings"), read_embedding);
  block.pairs = read_each(json.at("pairs"), read_pair);
  // Tables are named by their two types, which takes a square list.
  if (block.pairs.size() != block.ntypes() * block.ntypes()) {
    fail("there are {} pairs of {} types", block.pairs.size(), block.ntypes());
  }
  return block;
}

Json write_fitting(const Fitting& fitting) {
  return {{"layers", write_each(fitting.network.layers, write_layer)},
          {"subtract_vacuum", fitting.subtract_vacuum}};
}

Fitting read_fitting(const Json& json) {
  const bool subtract_vacuum = json.at("subtract_vacuum");
  return {{read_each(json.at("layers"), read_layer)}, subtract_vacuum};
}

Json write_step(const Step& step) {
  const Json config = parse_json(step.config);
  return {{"algorithm", step.algorithm}, {"config", config}};
}

Step read_step(const Json& json) {
  Step step{.config = to_text(json.at("config"))};
  json.at("algorithm").get_to(step.algorithm);
  return step;
}

// A field from a later release could change the model's numbers, so none is passed over. Fields
// that were added to the format are written only where they matter, so that older releases read the
// rest.
void refuse_unknown_fields(const Json& given, const Json& known) {
  for (std::size_t i = 0; given.is_array() && i < given.size(); ++i)
    refuse_unknown_fields(given[i], known.at(i));
  if (!given.is_object()) return;
  for (const auto& [key, value] : given.get_ref<const Json::object_t&>()) {
    if (!known.contains(key)) fail("the field {} needs a newer dpsinter", quote(key));
    refuse_unknown_fields(value, known[key]);
  }
}

Json write_model(const Model& model) {
  const auto write_any_block = [](const Block& block) {
    return std::visit([](const auto& b) { return write_block(b); }, block);
  };
  Json json = {{"type_map", model.type_map},
               {"descriptors", write_each(model.blocks, write_any_block)},
               {"fittings", write_each(model.fittings, write_fitting)},
               {"min_neighbor_distance", or_null(model.min_neighbor_distance)},
               {"training_script", model.training_script},
               {"history", write_each(model.history, write_step)},
               {"caveats", model.caveats}};
  if (model.max_neighbors) json["max_neighbors"] = *model.max_neighbors;
  return json;
}

}  // namespace

std::string write_architecture(const Model& model) { return to_text(write_model(model)); }

Model read_architecture(std::string_view text) {
  const Json json = parse_json(text);
  Model model;
  json.at("type_map").get_to(model.type_map);
  model.blocks = read_each(json.at("descriptors"), read_block);
  model.fittings = read_each(json.at("fittings"), read_fitting);
  if (const Json& distance = json.at("min_neighbor_distance"); !distance.is_null()) {
    model.min_neighbor_distance = distance.get<double>();
  }
  if (json.contains("max_neighbors")) model.max_neighbors = to_count(json["max_neighbors"]);
  json.at("training_script").get_to(model.training_script);
  model.history = read_each(json.at("history"), read_step);
  json.at("caveats").get_to(model.caveats);
  refuse_unknown_fields(json, write_model(model));
  return model;
}

}  // namespace dpsinter::dps
