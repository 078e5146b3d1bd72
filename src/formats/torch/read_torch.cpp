// Both kinds of file give a tree of modules and the training script's "model". A frozen model's
// modules have their settings as attributes, and those decide. A checkpoint's have only tensors,
// and the script has the rest. The TorchScript code of a frozen model is not looked at.
#include "formats/torch/read_torch.h"

#include "formats/dpmodel/document.h"
#include "formats/torch/pickle.h"
#include "formats/torch/tensor.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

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

Json child(const Json& parent, const char* key) {
  return parent.contains(key) ? parent[key] : Json();
}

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

// A fitting net's last layer is plainly linear.
Json networks_of(const Module& owner, bool fitting) {
  const Json& collection = owner.state.at("filter_layers");
  const Json activation = owner.get("activation_function", "tanh");
  if (formats::to_text(activation).size() > 100) fail("its activation_function is not a name");
  const auto network = [&](const Json& module, std::size_t) -> Json {
    const Json& layers = module.at("layers");
    const auto layer = [&](const Json& item, std::size_t index) -> Json {
      const bool linear = fitting && !layers.contains(std::to_string(index + 1));
      return {
          {"activation_function", item.value("activate_name", linear ? Json() : activation)},
          {"resnet", item.value("resnet", !linear)},
          {"@variables",
           {{"w", item.at("matrix")}, {"b", child(item, "bias")}, {"idt", child(item, "idt")}}}};
    };
    return {{"layers", each_item(layers, layer)}};
  };
  return {{"networks",
           each_item(collection.at(collection.contains("networks") ? "networks" : "_networks"),
                     network)}};
}

class Converter {
 public:
  explicit Converter(torch::Archive& archive) : archive_(archive) {}

  Json tree_of(const Module& model) {
    dpmodel::require_supported(model.script);
    const Module atomic{model.state.at("atomic_model"), model.script};
    Json converted = atomic.settings({"type_map", "atom_exclude_types", "pair_exclude_types"});
    converted["@variables"] = atomic.settings({"out_bias"});
    converted["descriptor"] =
        descriptor_of({atomic.state.at("descriptor"), model.script.at("descriptor")});
    converted["fitting"] =
        fitting_of({atomic.state.at("fitting_net"), child(model.script, "fitting_net")});
    return {{"model", std::move(converted)},
            {"model_def_script", model.script},
            {"@variables", model.settings({"min_nbor_dist"})}};
  }

 private:
  Json descriptor_of(const Module& descriptor) {
    if (descriptor.state.contains("descrpt_list")) {
      const auto part = [&](const Json& state, std::size_t index) {
        return se_a_of({block_of(state), descriptor.script.at("list").at(index)});
      };
      return {{"type", "hybrid"}, {"list", each_item(descriptor.state["descrpt_list"], part)}};
    }
    return se_a_of({block_of(descriptor.state), descriptor.script});
  }

  static const Json& block_of(const Json& descriptor) {
    if (descriptor.contains("sea")) return descriptor["sea"];
    fail(
        "its modules are not those of DeePMD-kit's PyTorch back end; turn a model of another back "
        "end into .dp with \"dp convert-backend\"");
  }

  Json se_a_of(const Module& block) {
    Json converted = block.settings(
        {"rcut", "rcut_smth", "sel", "axis_neuron", "env_protection", "exclude_types"});
    converted["type"] = "se_e2_a";
    converted["embeddings"] = networks_of(block, false);
    converted["type_one_side"] =
        converted["embeddings"]["networks"].size() == converted.at("sel").size();
    converted["@variables"] = {{"davg", block.state.at("mean")},
                               {"dstd", block.state.at("stddev")}};
    if (block.state.contains("emask")) {
      converted["exclude_types"] = excluded_by(block.state["emask"], converted.at("sel").size());
    }
    if (child(block.state, "compress") != true) return converted;
    for (const char* key : {"compress_data", "compress_info"}) {
      converted["compress"]["@variables"][key] =
          each_item(block.state.at(key), [](const Json& tensor, std::size_t) { return tensor; });
    }
    return converted;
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
    Json converted = fitting.settings({"numb_fparam", "numb_aparam", "dim_case_embd", "mixed_types",
                                       "use_aparam_as_mask", "exclude_types", "atom_ener"});
    converted["nets"] = networks_of(fitting, true);
    converted["@variables"] = fitting.settings({"bias_atom_e", "case_embd", "fparam_avg",
                                                "fparam_inv_std", "aparam_avg", "aparam_inv_std"});
    // A frozen model keeps only which types have an `atom_ener`, and nothing else is used of it.
    if (fitting.state.contains("remove_vaccum_contribution")) {
      Json& listed = converted["atom_ener"] = Json::array();
      for (const Json& has : fitting.state["remove_vaccum_contribution"])
        listed.push_back(has == true ? Json(0) : Json());
    }
    return converted;
  }

  torch::Archive& archive_;
};

// From the names "model.Default.a.b" of a checkpoint's tensors to a tree.
Json modules_of(const Json& state) {
  constexpr std::string_view prefix = "model.Default.";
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

Json tree_of(torch::Archive& archive) {
  if (!archive.contains("data.pkl"))
    fail("this zip archive is not a .pth model or a .pt checkpoint");
  if (archive.contains("byteorder") && archive.read("byteorder", 16) != "little") {
    fail("a file from a big-endian machine is not supported");
  }
  const Json top = torch::read_pickle(archive.read("data.pkl", torch::max_pickle_bytes));
  if (top.contains("model_def_script")) {
    const std::string modifier = "extra/data_modifier.pth";  // Empty if there is none.
    if (archive.contains(modifier) && !archive.read(modifier, model_limits::file_bytes).empty()) {
      fail("a model with a modifier (DPLR) is not supported");
    }
    const Json script = formats::parse_json(top["model_def_script"].get<std::string>());
    return Converter(archive).tree_of({top, script});
  }
  const Json& state = top.contains("model") ? top["model"] : top;
  if (!state.contains("_extra_state"))
    fail("this PyTorch file is not a model or checkpoint of DeePMD-kit");
  return Converter(archive).tree_of({modules_of(state), state["_extra_state"].at("model_params")});
}

}  // namespace

Model read_torch(std::string_view bytes) {
  torch::Archive archive(bytes);
  Json tree = formats::with_json_errors("its description", [&] { return tree_of(archive); });
  const auto array = [&](const Json& tensor) { return torch::read_tensor(archive, tensor); };
  return dpmodel::read_document({std::move(tree), array, bytes.size()});
}

}  // namespace dpsinter
