#include "formats/dpmodel/write_document.h"

#include <algorithm>
#include <numeric>

#include "formats/dpmodel/document.h"
#include "formats/dpmodel/files.h"
#include "formats/dpmodel/representable.h"
#include "formats/dpmodel/write_block.h"
#include "formats/dpmodel/write_values.h"

namespace dpsinter::dpmodel {
namespace {

Json picked(const Json& from, std::string_view keys) {
  Json part = Json::object();
  for (const std::string_view key : split_words(keys)) {
    if (const auto found = from.find(key); found != from.end()) part[std::string(key)] = *found;
  }
  return part;
}

Json script_of_descriptor(const Json& descriptor) {
  Json json = picked(descriptor,
                     "type rcut rcut_smth sel neuron axis_neuron resnet_dt activation_function "
                     "precision type_one_side exclude_types env_protection "
                     "set_davg_zero tebd_dim tebd_input_mode smooth_type_embedding "
                     "concat_output_tebd attn attn_layer attn_dotr normalize temperature ln_eps "
                     "channels lmax basis_type n_radial radial_modes");
  if (json["type"] == "dpa1") json.update({{"type", "se_atten"}, {"sel", descriptor["sel"][0]}});
  for (const Json& part : descriptor.value("list", Json::array()))
    json["list"].push_back(script_of_descriptor(part));
  return json;
}

void add_value_settings(const Json& model, const Head& head, Json& script) {
  Json& fitting = script["fitting_net"];
  for (const char* key : {"atom_ener", "exclude_types"}) fitting.erase(key);
  script["atom_exclude_types"] = model["atom_exclude_types"];
  fitting.update(
      picked(model["fitting"], "fit_diag shift_diag task_dim intensive distinguish_types"));
  if (head.kind == Head::Kind::dos) fitting["numb_dos"] = head.width;
  if (head.kind == Head::Kind::property) fitting["property_name"] = head.name;
  for (std::size_t type = 0; head.kind == Head::Kind::polar && type < head.ntypes(); ++type)
    fitting["scale"].push_back(head.scale[9 * type]);
}

// DeePMD-kit builds a model from this part of its input file, and then loads the arrays into it.
Json script_of(const Json& model) {
  const bool tabled = model.contains("models");
  const Json& inner = tabled ? model["models"][0] : model;
  Json json = picked(model, "type_map pair_exclude_types sw_rmin sw_rmax smin_alpha");
  if (tabled) json["use_srtab"] = "table.txt";
  json["descriptor"] = script_of_descriptor(inner["descriptor"]);
  json["fitting_net"] = picked(
      inner["fitting"],
      "type neuron resnet_dt activation_function precision numb_fparam numb_aparam atom_ener");
  if (!inner["fitting"]["exclude_types"].empty())
    json["fitting_net"]["exclude_types"] = inner["fitting"]["exclude_types"];
  if (!inner["fitting"]["default_fparam"].is_null())
    json["fitting_net"]["default_fparam"] = inner["fitting"]["default_fparam"];
  return json;
}

class Writer {
 public:
  explicit Writer(const Sink& sink) : sink_(sink), model_(sink.model), ntypes_(model_.ntypes) {}

  Json write() const {
    Json descriptors = Json::array();
    Json hidden = Json::array();
    for (const Block& block : model_.blocks) {
      descriptors.push_back(write_block(sink_, block));
      for (const Json& pair : hidden_pairs(block)) {
        if (std::ranges::count(formats::to_list(hidden), pair) == 0) hidden.push_back(pair);
      }
    }
    const Json hybrid = {
        {"@class", "Descriptor"}, {"@version", 1}, {"type", "hybrid"}, {"list", descriptors}};
    // Under a table, only PyTorch adds each part's `out_bias`. So the table's goes outside both,
    // and what the network has beyond that goes into its own bias.
    const Head& head = model_.head();
    std::vector<double> outer = head.is_energy() ? head.bias.values : std::vector<double>(ntypes_);
    std::vector<double> own(ntypes_);
    for (std::size_t type = 0; model_.short_range && type < ntypes_; ++type) {
      outer[type] -= model_.short_range->bias[type];
      if (!model_.head().excluded[type]) std::swap(outer[type], own[type]);
    }
    Json model = atomic_model("standard", outer);
    model.update({{"descriptor", descriptors.size() == 1 ? descriptors[0] : hybrid},
                  {"fitting", fitting(own)}});
    if (model_.short_range) model = with_table(model, *model_.short_range);
    model["pair_exclude_types"] = hidden;
    if (!head.is_energy()) write_values(sink_, model);

    Json file = {{"software", "dpsinter"},
                 {"model_def_script", script_of(model)},
                 {"@variables", Json::object()}};
    if (!head.is_energy()) add_value_settings(model, head, file["model_def_script"]);
    file["model"] = std::move(model);
    if (model_.min_neighbor_distance)
      file["@variables"]["min_nbor_dist"] = sink_.store({{}, {*model_.min_neighbor_distance}});
    return file;
  }

 private:
  Json atomic_model(const char* type, const std::vector<double>& bias) const {
    return {{"@class", "Model"},
            {"@version", 2},
            {"type", type},
            {"type_map", model_.type_map},
            {"atom_exclude_types", Json::array()},
            {"pair_exclude_types", Json::array()},
            {"rcond", nullptr},
            {"preset_out_bias", nullptr},
            {"@variables",
             {{"out_bias", sink_.store({{1, ntypes_, 1}, bias})},
              {"out_std", sink_.store({{1, ntypes_, 1}, std::vector(ntypes_, 1.0)})}}}};
  }

  Json with_table(const Json& standard, const ShortRange& table) const {
    const auto intervals = static_cast<double>(table.intervals());
    double slots = 0;
    for (const Block& block : model_.blocks) slots = std::max(slots, block.normalization);
    Json pairs = atomic_model("pairtab", std::vector<double>(ntypes_));
    pairs.update({{"rcut", model_.rcut()},
                  {"sel", static_cast<std::size_t>(slots)},
                  {"tab",
                   {{"@class", "PairTab"},
                    {"@version", 1},
                    {"rmin", table.start},
                    {"rmax", table.start + intervals * table.step},
                    {"hh", table.step},
                    {"ntypes", ntypes_},
                    {"rcut", model_.rcut()},
                    {"nspline", table.intervals()},
                    {"@variables",
                     {{"vdata", nullptr},
                      {"tab_info", sink_.store(Array::of({table.start, table.step, intervals,
                                                          static_cast<double>(ntypes_)}))},
                      {"tab_data", sink_.store(Array::of(table.coefficients.values))}}}}}});
    Json json = atomic_model("zbl", table.bias.values);
    json.update({{"models", Json::array({standard, pairs})},
                 {"sw_rmin", table.inner},
                 {"sw_rmax", table.outer},
                 {"smin_alpha", table.alpha}});
    return json;
  }

  Json fitting(const std::vector<double>& bias) const {
    const bool shared = std::ranges::any_of(model_.blocks, &Block::pooled);
    const Head& head = model_.head();
    Json networks = Json::array();
    Json atom_ener = Json::array();
    Json excluded = Json::array();
    for (std::size_t type = 0; type < ntypes_; ++type) {
      if (type == 0 || !shared) networks.push_back(sink_.network(head.net_of(type), true));
      atom_ener.push_back(head.subtracts_vacuum[type] ? Json(head.bias[type]) : Json());
      if (head.excluded[type]) excluded.push_back(type);
    }
    const std::vector<double>& defaults = model_.fparam.defaults;
    Json json = shape_of(head.nets.front(), 1);
    json.update({{"@class", "Fitting"},
                 {"@version", 4},
                 {"type", "ener"},
                 {"var_name", "energy"},
                 {"ntypes", ntypes_},
                 {"dim_descrpt", model_.descriptor_size()},
                 {"dim_out", 1},
                 {"numb_fparam", model_.fparam.size()},
                 {"numb_aparam", model_.aparam.size()},
                 {"dim_case_embd", 0},
                 {"default_fparam", defaults.empty() ? Json() : Json(defaults)},
                 {"precision", name_of(sink_.dtype)},
                 {"mixed_types", shared},
                 {"nets", sink_.collection(networks, shared ? 0 : 1, true)},
                 {"rcond", nullptr},
                 {"exclude_types", excluded},
                 {"type_map", model_.type_map},
                 {"tot_ener_zero", false},
                 {"trainable", std::vector(json["neuron"].size() + 1, true)},
                 {"layer_name", nullptr},
                 {"use_aparam_as_mask", false},
                 {"spin", nullptr},
                 {"atom_ener", atom_ener},
                 {"@variables",
                  {{"bias_atom_e", sink_.store({{ntypes_, 1}, bias})},
                   {"case_embd", nullptr},
                   {"fparam_avg", sink_.rounded(model_.fparam.mean)},
                   {"fparam_inv_std", sink_.rounded(model_.fparam.inverse_std)},
                   {"aparam_avg", sink_.rounded(model_.aparam.mean)},
                   {"aparam_inv_std", sink_.rounded(model_.aparam.inverse_std)}}}});
    return json;
  }

  const Sink& sink_;
  const Model& model_;
  std::size_t ntypes_;
};

}  // namespace

Json write_document(const Model& model, const std::function<Json(const Array&)>& store) {
  const Model plain = representable(model);
  return Writer({plain, store, std::max(model.precision(), DType::float32)}).write();
}

}  // namespace dpsinter::dpmodel

namespace dpsinter {

Model as_in_dp(const Model& model) {
  std::vector<Array> arrays;
  std::size_t bytes = 0;
  const formats::Json tree = dpmodel::write_document(model, [&](const Array& array) {
    arrays.push_back(array);
    arrays.back().cast(std::max(array.dtype, DType::float32));
    bytes += sizeof(float) * array.size();
    return formats::Json(std::to_string(arrays.size() - 1));
  });
  const auto array = [&](const formats::Json& name) {
    return arrays.at(std::stoul(name.get<std::string>()));
  };
  return dpmodel::read_document({formats::parse_json(formats::to_text(tree)), array, bytes});
}

}  // namespace dpsinter
