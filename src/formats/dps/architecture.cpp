#include "formats/dps/architecture.h"

#include <algorithm>

#include "core/text.h"
#include "formats/json.h"
#include "model/validate.h"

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

// Fields that were added to the format are written only where they matter, so that older releases
// read the rest.
template <typename Value>
void write_if_set(Json& json, const char* key, const Value& value) {
  if (value != Value{}) json[key] = value;
}

// The names of an enumeration's values, in order.
using Names = std::vector<std::string>;
const Names exclusions = {"none", "hidden", "erased", "filled"};
const Names type_modes = {"none", "concat", "strip"};
const Names dampings = {"none", "quintic", "cubic"};

template <typename Enum>
void write_choice(Json& json, const char* key, Enum value, const Names& names) {
  if (value != Enum{}) json[key] = names[static_cast<std::size_t>(value)];
}

template <typename Enum>
Enum read_choice(const Json& json, const char* key, const Names& names) {
  const std::string name = json.value(key, names[0]);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("the {} {} needs a newer dpsinter", key, quote(name));
  return static_cast<Enum>(found - names.begin());
}

Json write_layer(const Layer& layer) {
  const Activation& activation = layer.activation;
  Json json = {{"activation", name_of(activation.kind)}, {"residual", layer.residual}};
  if (activation.kind == Activation::Kind::silut) {
    json["silut"] = {{"threshold", activation.threshold},
                     {"slope", activation.slope},
                     {"offset", activation.offset}};
  }
  if (const auto& rounding = layer.rounding)
    json["rounding"] = {
        {"step", rounding->step}, {"below", -rounding->least}, {"above", rounding->most}};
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
  if (json.contains("rounding")) {
    const Json& rounding = json["rounding"];
    const auto levels = [&](const char* key) {
      if (to_count(rounding.at(key)) > 65535) fail("a layer is rounded to over 65535 levels");
      return rounding[key].get<int>();
    };
    layer.rounding = {rounding.at("step"), -levels("below"), levels("above")};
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
  write_choice(json, "exclusion", pair.exclusion, exclusions);
  return json;
}

TypePair read_pair(const Json& json) {
  TypePair pair{.mean = json.at("mean"),
                .scalar_std = json.at("scalar_std"),
                .vector_std = json.at("vector_std")};
  if (!json.at("embedding").is_null()) pair.embedding = to_count(json.at("embedding"));
  pair.exclusion = read_choice<Exclusion>(json, "exclusion", exclusions);
  if (json.at("table").get<bool>()) pair.table.emplace();
  return pair;
}

Json write_family(const SeA& family) { return {{"axis_neuron", family.axis_neuron}}; }
Json write_family(const SeR& /*family*/) { return Json::object(); }
Json write_family(const SeT& /*family*/) { return Json::object(); }
Json write_family(const SeAtten& family) {
  return {{"axis_neuron", family.axis_neuron},
          {"appends_type", family.appends_type},
          {"attention",
           {{"layers", family.layers.size()},
            {"score_scale", family.score_scale},
            {"smooth", family.smooth},
            {"normalize", family.normalize},
            {"angular", family.angular},
            {"mask_diagonal", family.mask_diagonal},
            {"least_norm", family.least_norm},
            {"norm_epsilon", family.norm_epsilon}}}};
}

Json write_family(const Dpa4c& family) {
  return {{"dpa4c",
           {{"channels", family.channels},
            {"lmax", family.lmax},
            {"n_radial", family.basis_size},
            {"radial_modes", family.modes},
            {"gaussian", family.gaussian}}}};
}

Dpa4c read_dpa4c_sizes(const Json& json) {
  Dpa4c family{.channels = to_count(json.at("channels")),
               .lmax = to_count(json.at("lmax")),
               .basis_size = to_count(json.at("n_radial")),
               .modes = to_count(json.at("radial_modes")),
               .gaussian = json.at("gaussian")};
  family.validate_sizes();
  return family;
}

Family read_family(const Json& json) {
  const auto type = json.at("type").get<std::string>();
  if (type == Dpa4c::name) return read_dpa4c_sizes(json.at("dpa4c"));
  if (type == SeA::name) return SeA{to_count(json.at("axis_neuron"))};
  if (type == SeR::name) return SeR{};
  if (type == SeT::name) return SeT{};
  if (type != SeAtten::name)
    fail("descriptor {} is not supported: it needs a newer dpsinter", quote(type));
  const Json& attention = json.at("attention");
  SeAtten family{.axis_neuron = to_count(json.at("axis_neuron")),
                 .appends_type = json.at("appends_type"),
                 .score_scale = attention.at("score_scale"),
                 .smooth = attention.at("smooth"),
                 .normalize = attention.at("normalize"),
                 .angular = attention.at("angular"),
                 .mask_diagonal = attention.at("mask_diagonal"),
                 .least_norm = attention.at("least_norm"),
                 .norm_epsilon = attention.at("norm_epsilon")};
  family.layers.resize(std::min(to_count(attention.at("layers")), model_limits::layers + 1));
  return family;
}

Json write_block(const Block& block) {
  Json json = {{"type", block.name()},
               {"rcut", block.rcut},
               {"rcut_smth", block.rcut_smth},
               {"switch_width", block.switch_width},
               {"sel", block.sel},
               {"normalization", block.normalization},
               {"channels", block.channels},
               {"embeddings", write_each(block.embeddings, write_embedding)},
               {"pairs", write_each(block.pairs, write_pair)}};
  json.update(std::visit([](const auto& family) { return write_family(family); }, block.family));
  write_if_set(json, "env_protection", block.protection);
  write_choice(json, "type_mode", block.types.mode, type_modes);
  write_if_set(json, "two_sided", block.types.two_sided);
  if (const auto& gate = block.types.gate_network.layers; !gate.empty())
    json["gate"] = write_each(gate, write_layer);
  write_choice(json, "damping", block.damping, dampings);
  write_if_set(json, "damping_length", block.damping_length);
  write_if_set(json, "slot_cutoff", block.slot_cutoff);
  return json;
}

Block read_block(const Json& json, std::size_t ntypes) {
  Block block{.family = read_family(json),
              .ntypes = ntypes,
              .rcut = json.at("rcut"),
              .rcut_smth = json.at("rcut_smth"),
              .switch_width = json.at("switch_width")};
  block.sel = read_each(json.at("sel"), to_count);
  block.normalization = json.at("normalization");
  block.channels = to_count(json.at("channels"));
  block.embeddings = read_each(json.at("embeddings"), read_embedding);
  block.pairs = read_each(json.at("pairs"), read_pair);
  // Tables are named by their two types, which takes a square list.
  if (block.pairs.size() != ntypes * ntypes)
    fail("there are {} pairs of {} types", block.pairs.size(), ntypes);
  block.protection = json.value("env_protection", 0.0);
  block.types.mode = read_choice<TypeMode>(json, "type_mode", type_modes);
  block.types.two_sided = json.value("two_sided", false);
  if (json.contains("gate")) block.types.gate_network.layers = read_each(json["gate"], read_layer);
  block.damping = read_choice<Damping>(json, "damping", dampings);
  block.damping_length = json.value("damping_length", 0.0);
  block.slot_cutoff = json.value("slot_cutoff", 0.0);
  return block;
}

Json write_short_range(const ShortRange& table) {
  return {{"descriptor", table.block},     {"smin_alpha", table.alpha}, {"sw_rmin", table.inner},
          {"sw_rmax", table.outer},        {"start", table.start},      {"step", table.step},
          {"from_graph", table.from_graph}};
}

ShortRange read_short_range(const Json& json) {
  return {.block = to_count(json.at("descriptor")),
          .alpha = json.at("smin_alpha"),
          .inner = json.at("sw_rmin"),
          .outer = json.at("sw_rmax"),
          .start = json.at("start"),
          .step = json.at("step"),
          .from_graph = json.at("from_graph")};
}

// The list has an entry for each type. Where the types share a net, only the first has layers.
Json write_fittings(const Head& head) {
  Json list = Json::array();
  for (std::size_t type = 0; type < head.ntypes(); ++type) {
    const bool has_layers = type < head.nets.size();
    const bool subtracts = head.subtracts_vacuum[type];
    list.push_back(
        {{"layers", has_layers ? write_each(head.nets[type].layers, write_layer) : Json::array()},
         {"subtract_vacuum", subtracts}});
  }
  return list;
}

Json write_output(const Head& head) {
  return {{"type", name_of(head.kind)},
          {"name", head.name},
          {"width", head.width},
          {"full_matrix", head.full_matrix},
          {"intensive", head.intensive}};
}

Head read_output(const Json& model, std::size_t ntypes) {
  if (!model.contains("output")) return make_head(Head::Kind::energy, ntypes);
  const Json& json = model["output"];
  const auto type = json.at("type").get<std::string>();
  const std::optional<Head::Kind> kind = head_kind_named(type);
  if (!kind) fail("the output {} needs a newer dpsinter", quote(type));
  Head head = make_head(*kind, ntypes);
  json.at("name").get_to(head.name);
  head.width = to_count(json.at("width"));
  head.full_matrix = json.at("full_matrix");
  head.intensive = json.at("intensive");
  return head;
}

Json write_long_range(const LongRange& part) {
  return {{"atom_charges", part.atom_charges},
          {"centre_charges", part.centre_charges},
          {"ewald_h", part.spacing},
          {"ewald_beta", part.beta}};
}

LongRange read_long_range(const Json& json) {
  return {.atom_charges = json.at("atom_charges"),
          .centre_charges = json.at("centre_charges"),
          .spacing = json.at("ewald_h"),
          .beta = json.at("ewald_beta")};
}

Head read_head(const Json& model) {
  const Json& list = model.at("fittings");
  std::vector<Network> nets = read_each(list, [](const Json& fitting) {
    return Network{read_each(fitting.at("layers"), read_layer)};
  });
  Head head = read_output(model, nets.size());
  // The arrays start empty, so that validate() notices one that the file lacks.
  head.scale = head.inner_bias = head.bias = {};
  const bool shared = nets.size() > 1 && nets[1].layers.empty();
  for (std::size_t type = 0; type < nets.size(); ++type) {
    head.subtracts_vacuum[type] = list[type].at("subtract_vacuum").get<bool>();
    if (shared && type > 0 && !nets[type].layers.empty())
      fail("fitting net of type {}: the other types share one", type);
  }
  if (shared) nets.resize(1);
  head.set_nets(std::move(nets));
  return head;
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

// A field from a later release could change the model's numbers, so none is passed over.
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
  Json json = {{"type_map", model.type_map},
               {"descriptors", write_each(model.blocks, write_block)},
               {"fittings", write_fittings(model.head())},
               {"min_neighbor_distance", or_null(model.min_neighbor_distance)},
               {"training_script", model.training_script},
               {"history", write_each(model.history, write_step)},
               {"caveats", model.caveats}};
  if (model.short_range) json["short_range"] = write_short_range(*model.short_range);
  if (!model.head().is_energy()) json["output"] = write_output(model.head());
  if (model.long_range) json["long_range"] = write_long_range(*model.long_range);
  if (model.max_neighbors) json["max_neighbors"] = *model.max_neighbors;
  write_if_set(json, "default_fparam", model.fparam.defaults);
  return json;
}

}  // namespace

std::string write_architecture(const Model& model) { return to_text(write_model(model)); }

Model read_architecture(std::string_view text) {
  const Json json = parse_json(text);
  Model model;
  json.at("type_map").get_to(model.type_map);
  model.heads.push_back(read_head(json));
  model.ntypes = model.head().ntypes();
  if (json.at("descriptors").size() > model_limits::blocks)
    fail("it has more descriptors than the limit of {}", model_limits::blocks);
  model.blocks = read_each(json["descriptors"],
                           [&](const Json& block) { return read_block(block, model.ntypes); });
  if (json.contains("short_range")) model.short_range = read_short_range(json["short_range"]);
  if (json.contains("long_range")) model.long_range = read_long_range(json["long_range"]);
  if (const Json& distance = json.at("min_neighbor_distance"); !distance.is_null()) {
    model.min_neighbor_distance = distance.get<double>();
  }
  if (json.contains("max_neighbors")) model.max_neighbors = to_count(json["max_neighbors"]);
  if (json.contains("default_fparam")) json["default_fparam"].get_to(model.fparam.defaults);
  json.at("training_script").get_to(model.training_script);
  model.history = read_each(json.at("history"), read_step);
  json.at("caveats").get_to(model.caveats);
  refuse_unknown_fields(json, write_model(model));
  return model;
}

}  // namespace dpsinter::dps
