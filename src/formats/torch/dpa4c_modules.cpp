#include "formats/torch/dpa4c_modules.h"

#include "formats/dpmodel/source.h"
#include "formats/refusal.h"

namespace dpsinter::torch {
namespace {

using dpmodel::member;
using formats::Json;

Json as_variables(const Json& module) {
  return module.is_null() ? Json() : Json{{"@variables", module}};
}

Json gated_net(const Json& module) {
  const Json& layers = module.at("layers");
  return as_variables({{"0.matrix", layers.at("0").at("w")}, {"1.matrix", layers.at("1").at("w")}});
}

// A checkpoint has no format version, so a key of a later release is the only sign of one.
void refuse_later_keys(const Json& script, std::string_view known) {
  const std::vector<std::string_view> keys = split_words(known);
  for (const auto& item : script.items()) {
    if (std::ranges::count(keys, item.key()) == 0 && !item.key().starts_with('_') &&
        dpmodel::is_set(item.value()))
      formats::refuse_feature(fmt::format("dpa4c with {}", quote(item.key())));
  }
}

}  // namespace

Json dpa4c_descriptor(const Json& state, const Json& script) {
  refuse_later_keys(
      script,
      "type rcut channels lmax basis_type n_radial radial_modes use_amp exclude_types "
      "precision trainable add_chg_spin_ebd default_chg_spin seed ntypes type_map");
  Json part = {{"rcut", 6.0},     {"channels", 32U},    {"lmax", 2U},
               {"n_radial", 16U}, {"radial_modes", 0U}, {"basis_type", "bessel"}};
  part.update(script);
  part["@variables"] = {{"mean", state.at("mean")}, {"stddev", state.at("stddev")}};
  for (const char* name : {"type_embedding", "radial_basis", "radial_mode_head"})
    part[name] = as_variables(member(state, name));
  part["radial_embedding"] = gated_net(state.at("radial_embedding"));
  part["pair_film"] = {{"network", gated_net(state.at("pair_film").at("network"))}};
  for (const char* name : {"channel_alignment", "probe_projections"}) {
    const Json& list = state.at("readout").at(name);
    part["readout"][name] =
        Json::array({as_variables(member(list, "0")), as_variables(member(list, "1"))});
  }
  if (const Json& charge = member(state, "charge_spin_embedding"); !charge.is_null()) {
    part["charge_spin_embedding"] = {
        {"charge_embedding", as_variables(charge.at("charge_embedding"))},
        {"spin_embedding", as_variables(charge.at("spin_embedding"))},
        {"network", gated_net(charge.at("network"))}};
  }
  return part;
}

Json dpa4c_fitting(const Json& state, const Json& script) {
  Json fitting = script.is_null() ? Json::object() : script;
  refuse_later_keys(fitting,
                    "type neuron activation_function resnet_dt precision seed numb_fparam "
                    "numb_aparam default_fparam dim_case_embd trainable rcond atom_ener "
                    "use_aparam_as_mask layer_name numb_dos task_dim intensive distinguish_types "
                    "property_name");
  const Json& layers = state.at("nets").at("_module_networks").at("0").at("layers");
  Json list = Json::array();
  while (layers.contains(std::to_string(list.size()))) {
    const bool hidden = layers.contains(std::to_string(list.size() + 1));
    list.push_back(
        {{"activation_function", hidden ? fitting.value("activation_function", "tanh") : "none"},
         {"resnet", hidden},
         {"@variables", layers[std::to_string(list.size())]}});
  }
  fitting.update({{"mixed_types", true}, {"@variables", state}});
  fitting["nets"]["networks"] = Json::array({Json{{"layers", std::move(list)}}});
  return fitting;
}

}  // namespace dpsinter::torch
