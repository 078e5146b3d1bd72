#include "formats/torch/early_layout.h"

#include "formats/dpmodel/source.h"
#include "formats/refusal.h"

namespace dpsinter::torch {
namespace {

using dpmodel::member;
using formats::Json;

void update_attention_layer(Json& layer, const Json& post_ln) {
  if (layer.value("post_ln", post_ln) == false || layer.contains("fc1"))
    formats::refuse_feature("an se_atten with ffn, or without post_ln,");
  Json& norm = layer.at("attn_layer_norm");
  norm["matrix"] = norm.at("weight");
  layer.at("attention_layer").emplace("smooth", true);
}

// Until April 2024, se_atten had one two-sided tanh embedding in a plain list, and smooth
// attention, whatever its script said. It made a mask of `exclude_types` and never applied it.
void update_se_atten(Json& block, const Json& script) {
  const Json filter = block.at("filter_layers").at("0");
  const Json mode = block.value("tebd_input_mode", member(script, "tebd_input_mode"));
  if (member(filter, "deep_layers_t").contains("0") || (!mode.is_null() && mode != "concat"))
    formats::refuse_feature("an se_atten whose tebd_input_mode is a dot product");
  block["filter_layers"] = {{"networks", {{"0", {{"layers", filter.at("deep_layers")}}}}}};
  block.update({{"activation_function", "tanh"},
                {"type_one_side", false},
                {"smooth", true},
                {"exclude_types", Json::array()}});
  block.erase("emask");
  if (!member(block, "dpa1_attention").contains("attention_layers")) return;
  Json& layers = block["dpa1_attention"]["attention_layers"];
  for (std::size_t index = 0; layers.contains(std::to_string(index)); ++index)
    update_attention_layer(layers[std::to_string(index)], member(script, "post_ln"));
}

void update_descriptor(Json& descriptor, const Json& script) {
  if (member(member(descriptor, "se_atten"), "filter_layers").contains("0"))
    update_se_atten(descriptor["se_atten"], script);
}

}  // namespace

void update_layout(Json& model, const Json& script) {
  // Until March 2024, a model held its descriptor and its fitting net itself.
  if (!model.contains("atomic_model") && model.contains("descriptor"))
    model = Json{{"atomic_model", std::move(model)}};
  if (!member(model, "atomic_model").contains("descriptor")) return;
  Json& descriptor = model["atomic_model"]["descriptor"];
  if (!descriptor.contains("descrpt_list"))
    return update_descriptor(descriptor, script.at("descriptor"));
  Json& parts = descriptor["descrpt_list"];
  for (std::size_t index = 0; parts.contains(std::to_string(index)); ++index)
    update_descriptor(parts[std::to_string(index)], script.at("descriptor").at("list").at(index));
}

}  // namespace dpsinter::torch
