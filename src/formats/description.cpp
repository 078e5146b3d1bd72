#include "formats/description.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tables/pair_table.h"

namespace dpsinter {
namespace {

using Fields = nlohmann::ordered_json;

// `hidden` counts the layers to describe.
Fields describe_network(const Network& network, std::size_t hidden) {
  Fields json = {
      {"neuron", Fields::array()}, {"activation_function", "linear"}, {"resnet_dt", false}};
  for (std::size_t index = 0; index < hidden; ++index) {
    const Layer& layer = network.layers[index];
    json["neuron"].push_back(layer.outputs());
    if (index == 0) json["activation_function"] = name_of(layer.activation.kind);
    if (!layer.timestep.empty()) json["resnet_dt"] = true;
  }
  return json;
}

// Graphs hold lengths in float32, whose shortest decimal is the one that was typed.
double as_typed(double length) { return std::stod(fmt::format("{}", static_cast<float>(length))); }

Fields describe_family(const SeA& family, const Block& /*block*/) {
  return {{"axis_neuron", family.axis_neuron}};
}
Fields describe_family(const SeR& /*family*/, const Block& /*block*/) { return Fields::object(); }
Fields describe_family(const SeT& /*family*/, const Block& /*block*/) { return Fields::object(); }
Fields describe_family(const SeAtten& family, const Block& block) {
  const bool smooth = block.damping != Damping::none;
  Fields json = {{"axis_neuron", family.axis_neuron},
                 {"smooth_type_embedding", smooth},
                 {"attn_layer", family.layers.size()}};
  if (smooth && block.types.mode == TypeMode::strip) json["type"] = "se_atten_v2";
  if (!family.layers.empty())
    json.update({{"attn", family.layers[0].query.outputs()},
                 {"attn_dotr", family.angular},
                 {"attn_mask", family.mask_diagonal}});
  return json;
}

Fields describe_family(const Dpa4c& family, const Block& /*block*/) {
  return {{"channels", family.channels},
          {"lmax", family.lmax},
          {"basis_type", family.gaussian ? "gaussian" : "bessel"},
          {"n_radial", family.basis_size},
          {"radial_modes", family.modes},
          {"tables", family.series.empty() ? 0 : 1}};
}

Fields describe_block(const Block& block) {
  Fields json = {{"type", block.name()},
                 {"rcut", as_typed(block.rcut)},
                 {"rcut_smth", as_typed(block.rcut_smth)},
                 {"sel", block.sel},
                 {"channels", block.channels}};
  json.update(
      std::visit([&](const auto& family) { return describe_family(family, block); }, block.family));
  if (block.types.mode != TypeMode::none)
    json["tebd_input_mode"] = block.types.mode == TypeMode::strip ? "strip" : "concat";
  if (block.types.width() > 0) json["tebd_dim"] = block.types.width();
  if (!block.embeddings.empty()) {
    const auto* network = std::get_if<Network>(&block.embeddings.front());
    json["embedding"] = network != nullptr ? "network" : "spline";
    if (network != nullptr) json.update(describe_network(*network, network->layers.size()));
  }
  if (block.protection != 0) json["env_protection"] = block.protection;
  if (!block.projection.empty()) json["projected_from"] = block.embedded();
  json["embeddings"] = block.embeddings.size();
  json["exclude_types"] = Fields::array();
  std::size_t tables = 0;
  std::size_t intervals = 0;
  double reach = 0;
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    const TypePair& pair = block.pairs[index];
    if ((!pair.embedding && !block.is_dpa4c()) || pair.exclusion > Exclusion::hidden)
      json["exclude_types"].push_back({index / block.ntypes, index % block.ntypes});
    if (pair.exclusion == Exclusion::hidden)
      json["pair_exclude_types"].push_back({index / block.ntypes, index % block.ntypes});
    if (!pair.table) continue;
    ++tables;
    intervals += pair.table->intervals();
    if (const auto function = function_of(block, index / block.ntypes, index % block.ntypes))
      reach = std::max(reach, table_reach(*function, *pair.table));
  }
  if (block.is_dpa4c()) {
    for (const char* key : {"rcut_smth", "sel", "tebd_dim", "embeddings"}) json.erase(key);
    return json;
  }
  json["tables"] = tables;
  if (tables > 0)
    json.update(
        {{"table_intervals", intervals}, {"table_min_distance", std::ceil(reach * 1e3) / 1e3}});
  return json;
}

Fields describe_head(const Head& head) {
  Fields json = {{"type", name_of(head.kind)}};
  for (std::size_t type = 0; type < head.ntypes() && !head.is_energy(); ++type) {
    if (!head.excluded[type]) json["sel_type"].push_back(type);
  }
  if (head.kind == Head::Kind::polar) json["fit_diag"] = !head.full_matrix;
  if (head.kind == Head::Kind::dos) json["numb_dos"] = head.width;
  if (head.kind == Head::Kind::property)
    json.update(
        {{"property_name", head.name}, {"task_dim", head.width}, {"intensive", head.intensive}});
  return json;
}

Fields describe_fitting(const Model& model) {
  // A guarded model has a net of one layer for each element that it leaves to its original.
  const Network& network = *std::ranges::max_element(
      model.head().nets, {}, [](const Network& net) { return net.layers.size(); });
  Fields json = describe_head(model.head());
  json.update(describe_network(network, network.layers.size() - 1));
  const Layer& first = network.layers.front();
  if (first.weight.dtype < model.precision()) json["weights"] = name_of(first.weight.dtype);
  const auto factored = [](const Layer& layer) { return !layer.factor.empty(); };
  for (std::size_t i = 0;
       i + 1 < network.layers.size() && std::ranges::any_of(network.layers, factored); ++i) {
    const Layer& layer = network.layers[i];
    json["rank"].push_back(std::min(layer.weight.shape[0], layer.outputs()));
  }
  json.update({{"numb_fparam", model.fparam.size()},
               {"numb_aparam", model.aparam.size()},
               {"atom_ener", std::ranges::count(model.head().subtracts_vacuum, true) > 0}});
  if (!model.fparam.defaults.empty()) json["default_fparam"] = model.fparam.defaults;
  return json;
}

Fields describe_guard(const Guard& guard) {
  const Model& original = *guard.original;
  Fields json = {{"reduced_types", Fields::array()}};
  for (std::size_t type = 0; type < original.ntypes; ++type) {
    if (!guard.regions[type].known()) continue;
    json["reduced_types"].push_back(original.type_map.empty() ? Fields(type)
                                                              : Fields(original.type_map[type]));
  }
  for (const Block& block : original.blocks) json["original_channels"].push_back(block.channels);
  json["original_neuron"] = describe_fitting(original)["neuron"];
  return json;
}

Fields describe_long_range(const LongRange& part) {
  const Model& centres = *part.centres;
  Fields json = {{"type", "dipole_charge"},
                 {"sys_charge_map", part.atom_charges},
                 {"model_charge_map", Fields::array()},
                 {"ewald_h", as_typed(part.spacing)},
                 {"ewald_beta", as_typed(part.beta)}};
  for (std::size_t type = 0; type < centres.ntypes; ++type) {
    if (!centres.head().excluded[type])
      json["model_charge_map"].push_back(part.centre_charges[type]);
  }
  for (const Block& block : centres.blocks) json["descriptor"].push_back(describe_block(block));
  json["fitting_net"] = describe_fitting(centres);
  if (centres.guard) json["guard"] = describe_guard(*centres.guard);
  return json;
}

Fields describe_size(const ModelFile& file) {
  std::size_t parameters = 0;
  std::size_t table_values = 0;
  for_each_array(file.model, [&](const std::string&, Role role, const Array& array) {
    if (role == Role::weight || role == Role::vector) parameters += array.size();
    if (role == Role::table || role == Role::embedding) table_values += array.size();
  });
  // The last bias of each fitting net is a parameter too.
  return {{"parameters", parameters + file.model.head().nets.size() * file.model.net_outputs()},
          {"table_values", table_values},
          {"bytes", file.bytes}};
}

}  // namespace

std::string description_of(const ModelFile& file) {
  const Model& model = file.model;
  Fields all = {{"format", file.format},
                {"precision", name_of(model.precision())},
                {"ntypes", model.ntypes},
                {"type_map", model.type_map},
                {"min_nbor_dist",
                 model.min_neighbor_distance ? Fields(*model.min_neighbor_distance) : Fields()},
                {"descriptor", Fields::array()},
                {"fitting_net", describe_fitting(model)},
                {"size", describe_size(file)},
                {"history", Fields::array()}};

  for (const Block& block : model.blocks) all["descriptor"].push_back(describe_block(block));
  if (const auto& table = model.short_range) {
    all["short_range"] = {{"smin_alpha", as_typed(table->alpha)},
                          {"sw_rmin", as_typed(table->inner)},
                          {"sw_rmax", as_typed(table->outer)},
                          {"table_start", table->start},
                          {"table_intervals", table->intervals()}};
  }
  if (model.long_range) all["modifier"] = describe_long_range(*model.long_range);
  for (const Branch& branch : file.branches)
    all["heads"].push_back({{"name", branch.name}, {"aliases", branch.aliases}});
  if (model.guard) all["guard"] = describe_guard(*model.guard);
  for (const Step& step : model.history) {
    all["history"].push_back(
        {{"algorithm", step.algorithm}, {"config", Fields::parse(step.config)}});
  }

  return all.dump(-1, ' ', false, Fields::error_handler_t::replace);
}

}  // namespace dpsinter
