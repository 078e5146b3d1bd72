// Both kinds of file give a tree of modules and the training script's "model". A frozen model's
// modules have their settings as attributes, and those decide. A checkpoint's have only tensors,
// and the script has the rest. The TorchScript code of a frozen model is not looked at.
#include "formats/torch/read_torch.h"

#include "formats/dpmodel/document.h"
#include "formats/dpmodel/files.h"
#include "formats/dpmodel/read_block.h"
#include "formats/dpmodel/supported.h"
#include "formats/refusal.h"
#include "formats/torch/dpa4c_modules.h"
#include "formats/torch/early_layout.h"
#include "formats/torch/pickle.h"
#include "formats/torch/tensor.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

using dpmodel::member;
using formats::Json;

// A module, with its part of the script.
struct Module {
  const Json& state;
  const Json& script;

  Json get(const char* key, const Json& otherwise = {}) const {
    return state.contains(key) ? state[key] : script.contains(key) ? script[key] : otherwise;
  }

  // These settings, under the same names.
  Json settings(std::initializer_list<const char*> keys) const {
    Json found = Json::object();
    for (const char* key : keys) {
      if (Json value = get(key); !value.is_null()) found[key] = std::move(value);
    }
    return found;
  }
};

// The items of a list of modules or parameters, which are named 0, 1, 2 and so on.
template <typename Convert>
Json each_item(const Json& list, Convert convert) {
  Json items = Json::array();
  while (list.contains(std::to_string(items.size()))) {
    const std::size_t index = items.size();
    items.push_back(convert(list[std::to_string(index)], index));
  }
  return items;
}

Json layer_of(const Json& item, const Json& activation, bool residual) {
  return {{"activation_function", item.value("activate_name", activation)},
          {"resnet", item.value("resnet", residual)},
          {"@variables",
           {{"w", item.at("matrix")}, {"b", member(item, "bias")}, {"idt", member(item, "idt")}}}};
}

// A fitting net's last layer is plainly linear.
Json network_of(const Json& module, const Json& activation, bool fitting) {
  if (formats::to_text(activation).size() > 100) fail("its activation_function is not a name");
  const Json& layers = module.at("layers");
  const auto layer = [&](const Json& item, std::size_t index) {
    const bool linear = fitting && !layers.contains(std::to_string(index + 1));
    return layer_of(item, linear ? Json() : activation, !linear);
  };
  return {{"layers", each_item(layers, layer)}};
}

Json networks_of(const Module& owner, const char* name, bool fitting) {
  const Json& collection = owner.state.at(name);
  const Json activation = owner.get("activation_function", "tanh");
  const auto network = [&](const Json& module, std::size_t) {
    return network_of(module, activation, fitting);
  };
  return {{"networks",
           each_item(collection.at(collection.contains("networks") ? "networks" : "_networks"),
                     network)}};
}

Json attention_of(const Module& block, const Json& smooth) {
  const auto layer = [&](const Json& item, std::size_t) -> Json {
    const Json& own = item.at("attention_layer");
    const Json& norm = item.at("attn_layer_norm");
    const Json epsilon = norm.value("eps", block.get("ln_eps"));
    return {{"attention_layer",
             {{"in_proj", layer_of(own.at("in_proj"), {}, false)},
              {"out_proj", layer_of(own.at("out_proj"), {}, false)},
              {"num_heads", own.value("num_heads", Json(1))},
              {"temperature", own.value("scaling", block.get("temperature"))},
              {"scaling_factor", block.get("scaling_factor", 1)},
              {"smooth", own.value("smooth", smooth)},
              {"normalize", own.value("normalize", block.get("normalize", true))},
              {"dotr", own.value("dotr", block.get("attn_dotr", true))}}},
            {"attn_layer_norm",
             {{"eps", epsilon.is_null() ? Json(1e-5) : epsilon},
              {"@variables", {{"w", norm.at("matrix")}, {"b", norm.at("bias")}}}}}};
  };
  return {{"attention_layers",
           each_item(member(member(block.state, "dpa1_attention"), "attention_layers"), layer)}};
}

// The module of a descriptor that has its networks and statistics.
const Json& block_of(const Json& descriptor) {
  for (const char* name : {"sea", "seat", "se_atten"}) {
    if (descriptor.contains(name)) return descriptor[name];
  }
  if (descriptor.contains("filter_layers")) return descriptor;
  fail(
      "its modules are not those of DeePMD-kit's PyTorch back end; turn a model of another back "
      "end into .dp with \"dp convert-backend\"");
}

class Converter {
 public:
  explicit Converter(torch::Archive& archive) : archive_(archive) {}

  Json tree_of(const Module& model) {
    const Module atomic{model.state.at("atomic_model"), model.script};
    Json converted = atomic.settings({"type_map", "atom_exclude_types", "pair_exclude_types"});
    names_ = member(converted, "type_map");
    if (names_.size() > model_limits::types)
      fail("its {} types are past the limit of {}", names_.size(), model_limits::types);
    converted.update(atomic.state.contains("models") ? with_table(atomic) : standard_of(atomic));
    return {{"model", std::move(converted)},
            {"model_def_script", model.script},
            {"@variables",
             {{"min_nbor_dist", model.get("min_nbor_dist", model.get("_min_nbor_dist"))}}}};
  }

 private:
  Json standard_of(const Module& atomic) {
    if (const Json& script = atomic.script.at("descriptor");
        member(script, "type") == Dpa4c::name) {
      Json descriptor = torch::dpa4c_descriptor(atomic.state.at("descriptor"), script);
      descriptor["ntypes"] = names_.size();
      return {{"@variables", atomic.settings({"out_bias", "out_std"})},
              {"descriptor", std::move(descriptor)},
              {"fitting", torch::dpa4c_fitting(atomic.state.at("fitting_net"),
                                               member(atomic.script, "fitting_net"))}};
    }
    return {{"@variables", atomic.settings({"out_bias", "out_std"})},
            {"descriptor",
             descriptor_of({atomic.state.at("descriptor"), atomic.script.at("descriptor")})},
            {"fitting",
             fitting_of({atomic.state.at("fitting_net"), member(atomic.script, "fitting_net")})}};
  }

  Json with_table(const Module& atomic) {
    const Json& pairs = atomic.state["models"].at("1");
    const Json table = {
        {"@variables", {{"out_bias", member(pairs, "out_bias")}}},
        {"tab",
         {{"@variables",
           {{"tab_info", pairs.at("tab_info")}, {"tab_data", pairs.at("tab_data")}}}}}};
    Json converted = atomic.settings({"sw_rmin", "sw_rmax"});
    converted.update(
        {{"type", "zbl"},
         // This back end does not pass on the script's value.
         {"smin_alpha", atomic.state.value("smin_alpha", 0.1)},
         {"@variables", atomic.settings({"out_bias"})},
         {"models",
          Json::array({standard_of({atomic.state["models"].at("0"), atomic.script}), table})}});
    return converted;
  }

  Json descriptor_of(const Module& descriptor) {
    if (!descriptor.state.contains("descrpt_list")) return part_of(descriptor);
    const auto part = [&](const Json& state, std::size_t index) {
      if (index == model_limits::blocks)
        fail("it has more descriptors than the limit of {}", index);
      return part_of({state, descriptor.script.at("list").at(index)});
    };
    return {{"type", "hybrid"}, {"list", each_item(descriptor.state["descrpt_list"], part)}};
  }

  Json part_of(const Module& descriptor) {
    const Module block{block_of(descriptor.state), descriptor.script};
    Json converted = block.settings(
        {"rcut", "rcut_smth", "sel", "axis_neuron", "env_protection", "exclude_types", "lmax"});
    converted["type"] = descriptor.script.value("type", "se_e2_a");
    converted["embeddings"] = networks_of(block, "filter_layers", false);
    converted["@variables"] = {{"davg", block.state.at("mean")},
                               {"dstd", block.state.at("stddev")}};
    const bool pooled = std::holds_alternative<SeAtten>(dpmodel::family_named(converted["type"]));
    const std::size_t ntypes = pooled ? names_.size() : converted.at("sel").size();
    converted["ntypes"] = ntypes;
    converted["type_one_side"] = converted["embeddings"]["networks"].size() == ntypes;
    if (pooled) converted.update(atten_of(descriptor, block));
    if (block.state.contains("emask"))
      converted["exclude_types"] = excluded_by(block.state["emask"], ntypes);
    if (block.state.value("geo_compress", member(block.state, "compress")) != true)
      return converted;
    for (const char* key : {"compress_data", "compress_info"}) {
      converted["compress"]["@variables"][key] =
          each_item(block.state.at(key), [](const Json& tensor, std::size_t) { return tensor; });
    }
    return converted;
  }

  Json atten_of(const Module& descriptor, const Module& block) const {
    const bool version_2 = member(block.script, "type") == "se_atten_v2";
    const Json smooth = block.state.value(
        "smooth", version_2 ? Json(true) : block.get("smooth_type_embedding", true));
    Json converted = {{"smooth_type_embedding", smooth},
                      {"type_one_side", block.get("type_one_side", false)},
                      {"concat_output_tebd", descriptor.get("concat_output_tebd", true)},
                      {"attention_layers", attention_of(block, smooth)},
                      {"type_embedding", type_embedding_of(descriptor)}};
    if (!member(block.state, "filter_layers_strip").is_null())
      converted["embeddings_strip"] = networks_of(block, "filter_layers_strip", false);
    return converted;
  }

  Json type_embedding_of(const Module& descriptor) const {
    const Json& types = descriptor.state.at("type_embedding").at("embedding");
    // Until April 2024 it was a table, and not a network.
    if (types.contains("weight")) return {{"table", types["weight"]}};
    return {{"embedding", network_of(types.at("embedding_net"), {}, false)},
            {"use_econf_tebd", descriptor.get("use_econf_tebd")},
            {"econf_tebd", member(types, "econf_tebd")},
            {"type_map", names_}};
  }

  // A frozen descriptor keeps only a mask, with one more row and column for empty slots.
  Json excluded_by(const Json& module, std::size_t ntypes) {
    const Array mask = torch::read_tensor(archive_, module.at("type_mask"));
    if (mask.size() != (ntypes + 1) * (ntypes + 1))
      fail("its mask of excluded types does not fit sel");
    Json pairs = Json::array();
    for (std::size_t index = 0; index < mask.size(); ++index) {
      if (mask[index] == 0)
        pairs.push_back(Json::array({index / (ntypes + 1), index % (ntypes + 1)}));
    }
    return pairs;
  }

  static Json fitting_of(const Module& fitting) {
    Json converted =
        fitting.settings({"numb_fparam", "numb_aparam", "dim_case_embd", "mixed_types",
                          "use_aparam_as_mask", "exclude_types", "atom_ener", "default_fparam"});
    converted.update(fitting.settings({"fit_diag", "shift_diag", "intensive", "distinguish_types",
                                       "property_name", "var_name", "bias_method"}));
    converted["type"] = member(fitting.script, "type");
    converted["nets"] = networks_of(fitting, "filter_layers", true);
    converted["@variables"] =
        fitting.settings({"bias_atom_e", "case_embd", "fparam_avg", "fparam_inv_std", "aparam_avg",
                          "aparam_inv_std", "default_fparam_tensor", "scale"});
    // A frozen model keeps only which types have an `atom_ener`, and nothing else is used of it.
    if (fitting.state.contains("remove_vaccum_contribution")) {
      Json& listed = converted["atom_ener"] = Json::array();
      for (const Json& has : fitting.state["remove_vaccum_contribution"])
        listed.push_back(has == true ? Json(0) : Json());
    }
    return converted;
  }

  torch::Archive& archive_;
  Json names_;
};

// From the names "model.HEAD.a.b" of a checkpoint's tensors to a tree.
Json modules_of(const Json& state, const std::string& head) {
  const std::string prefix = "model." + head + ".";
  Json tree = Json::object();
  for (const auto& item : state.items()) {
    if (!item.key().starts_with(prefix)) continue;
    std::string_view rest = std::string_view(item.key()).substr(prefix.size());
    if (std::ranges::count(rest, '.') > formats::max_json_depth)
      fail("a tensor's name has too many parts");
    Json* place = &tree;
    for (std::size_t dot = 0; dot != std::string_view::npos; rest.remove_prefix(dot + 1)) {
      dot = rest.find('.');
      place = &(*place)[std::string(rest.substr(0, dot))];
    }
    *place = item.value();
  }
  return tree;
}

// The archive's checksums have passed, so a module that is missing is no sign of damage.
Json convert_modules(torch::Archive& archive, Json modules, const Json& script) {
  try {
    dpmodel::require_supported(script);
    torch::update_layout(modules, script);
    return Converter(archive).tree_of({modules, script});
  } catch (const Json::out_of_range& error) {
    const std::string_view cause = error.what();
    throw Unsupported(fmt::format(
        "it is from a version or a fork of DeePMD-kit whose modules this dpsinter does not know "
        "({}); turn it into .dp with the \"dp convert-backend\" of that version",
        cause.substr(cause.find(' ') + 1)));
  }
}

std::vector<Branch> branches_of(const Json& tasks) {
  std::vector<Branch> branches;
  for (const auto& [name, script] : tasks.get_ref<const Json::object_t&>()) {
    const Json& aliases = member(script, "model_branch_alias");
    branches.push_back({name, aliases.is_null() ? std::vector<std::string>()
                                                : aliases.get<std::vector<std::string>>()});
  }
  return branches;
}

// It would be no use to ask for a head if none can be run.
void require_supported_branch(const Json& tasks, const std::vector<Branch>& branches) {
  for (const Branch& branch : branches) {
    try {
      return dpmodel::require_supported(tasks.at(branch.name));
    } catch (const Unsupported& refusal) {
      if (&branch != &branches.back()) continue;
      throw Unsupported(fmt::format("it is a multi-task model with the heads {}, and {}",
                                    describe_branches(branches), refusal.what()),
                        formats::outline_of({{"model_dict", tasks}}));
    }
  }
}

Json tree_of(torch::Archive& archive, std::string_view head, std::vector<Branch>& branches) {
  if (!archive.contains("data.pkl"))
    fail("this zip archive is not a .pth or .pt2 model or a .pt checkpoint");
  if (archive.contains("byteorder") && archive.read("byteorder", 16) != "little") {
    fail("a file from a big-endian machine is not supported");
  }
  Json top = torch::read_pickle(archive.read("data.pkl", torch::max_pickle_bytes));
  if (top.contains("model_def_script")) {
    const Json script = formats::parse_json(top["model_def_script"].get<std::string>());
    return formats::with_outline(script, [&] {
      const std::string modifier = "extra/data_modifier.pth";  // Empty if there is none.
      if (archive.contains(modifier) && !archive.read(modifier, model_limits::file_bytes).empty())
        formats::refuse_feature("a modifier (DPLR) in a PyTorch file");
      return convert_modules(archive, std::move(top), script);
    });
  }
  const Json& state = top.contains("model") ? top["model"] : top;
  if (!state.contains("_extra_state"))
    fail("this PyTorch file is not a model or checkpoint of DeePMD-kit");
  const Json* script = &state["_extra_state"].at("model_params");
  std::string name = "Default";
  if (const Json& tasks = member(*script, "model_dict"); !tasks.is_null()) {
    branches = branches_of(tasks);
    if (head.empty()) require_supported_branch(tasks, branches);
    name = branches[choose_branch(branches, head)].name;
    script = &tasks[name];
  }
  return formats::with_outline(
      *script, [&] { return convert_modules(archive, modules_of(state, name), *script); });
}

}  // namespace

std::optional<std::size_t> read_torch_step(std::string_view bytes) {
  torch::Archive archive(bytes);
  const Json top = torch::read_pickle(archive.read("data.pkl", torch::max_pickle_bytes));
  const Json::json_pointer place("/_extra_state/train_infos/step");
  const Json& state = top.contains("model") ? top["model"] : top;
  if (!state.contains(place) || !state[place].is_number_unsigned()) return std::nullopt;
  // The exportable back end counts its steps, and the other gives the last one's index.
  return state[place].get<std::size_t>() + (state.contains("model.Default._min_nbor_dist") ? 0 : 1);
}

Model read_torch(std::string_view bytes, std::string_view head, std::vector<Branch>* branches) {
  torch::Archive archive(bytes);
  if (archive.contains("extra/model.json")) {
    const auto text = [&](const std::string& name) {
      return archive.contains(name) ? archive.read(name, model_limits::file_bytes) : "";
    };
    return read_json_model(text("extra/model.json"), text("extra/model_def_script.json"));
  }
  std::vector<Branch> found;
  Json tree =
      formats::with_json_errors("its description", [&] { return tree_of(archive, head, found); });
  if (branches != nullptr) *branches = std::move(found);
  const auto array = [&](const Json& tensor) { return torch::read_tensor(archive, tensor); };
  return dpmodel::read_document({std::move(tree), array, bytes.size()});
}

}  // namespace dpsinter
