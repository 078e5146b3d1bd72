#include <algorithm>
#include <cmath>

#include "formats/dpmodel/electrons.h"
#include "formats/dpmodel/read_block.h"
#include "formats/refusal.h"
#include "model/checks.h"

namespace dpsinter::dpmodel {
namespace {

// What the type embedding's net takes for each type.
std::vector<std::vector<double>> type_codes(Source& source, const Json& embedding,
                                            std::size_t ntypes) {
  std::vector<std::vector<double>> codes(ntypes, std::vector<double>(ntypes));
  const Array stored = source.flat(member(embedding, "econf_tebd"));
  for (std::size_t type = 0; type < ntypes; ++type) {
    if (const std::size_t width = stored.size() / ntypes; width > 0) {
      const auto row = std::span(stored.values).subspan(type * width, width);
      codes[type].assign(row.begin(), row.end());
    } else if (is_set(member(embedding, "use_econf_tebd"))) {
      codes[type] = electron_configuration(embedding.at("type_map").at(type).get<std::string>());
    } else {
      codes[type][type] = 1;
    }
  }
  return codes;
}

// An early PyTorch model has a row for each type, and one more for padding.
Array read_type_table(Source& source, const Json& reference, std::size_t ntypes) {
  Array table = source.array(reference);
  if (table.shape.size() != 2 || table.shape[0] != ntypes + 1)
    fail("its type embedding has the shape {}, for {} types", describe_shape(table.shape), ntypes);
  table.shape[0] = ntypes;
  table.values.resize(ntypes * table.shape[1]);
  return table;
}

Array read_type_values(Source& source, const Json& embedding, std::size_t ntypes) {
  if (embedding.contains("table")) return read_type_table(source, embedding["table"], ntypes);
  require_version(embedding, "type embedding", 2);
  const Network network = source.network(embedding.at("embedding"));
  const auto codes = type_codes(source, embedding, ntypes);
  with_context("type embedding",
               [&] { validate_function(network, codes[0].size(), network.outputs()); });
  Array values{{ntypes, network.outputs()}};
  for (const std::vector<double>& code : codes)
    std::ranges::copy(outputs_of(network, code), std::back_inserter(values.values));
  values.cast(network.layers.front().weight.dtype);
  return values;
}

// One third of the outputs of the layer that gives queries, keys and values.
Layer third_of(const Layer& all, std::size_t part) {
  const std::size_t width = all.outputs() / 3;
  const auto columns = [&](const Array& array) {
    Array taken{array.shape, {}, array.dtype};
    taken.shape.back() = width;
    for (std::size_t i = 0; i < array.size(); ++i) {
      if (i / width % 3 == part) taken.values.push_back(array[i]);
    }
    return taken;
  };
  return {columns(all.weight), columns(all.bias)};
}

// Adds a layer. Returns the family's settings as that layer has them.
SeAtten read_attention_layer(Source& source, const Json& item, std::size_t channels,
                             std::vector<AttentionLayer>& layers) {
  const Json& attention = item.at("attention_layer");
  const Json& norm = item.at("attn_layer_norm");
  if (attention.value("num_heads", Json(1)) != 1 || is_set(member(attention, "do_mask")))
    formats::refuse_feature("attention with several heads or a mask");
  const Layer all = source.layer(attention.at("in_proj"));
  require_linear(all, channels, std::nullopt);
  if (all.outputs() % 3 != 0)
    fail("an attention layer has {} queries, keys and values", all.outputs());
  layers.push_back(
      {third_of(all, 0), third_of(all, 1), third_of(all, 2), source.layer(attention.at("out_proj")),
       source.array(norm.at("@variables").at("w")), source.array(norm.at("@variables").at("b"))});
  const Json& temperature = member(attention, "temperature");
  const double spread =
      static_cast<double>(layers.back().query.outputs()) * attention.value("scaling_factor", 1.0);
  return {.score_scale = temperature.is_null() ? std::pow(spread, -0.5) : temperature.get<double>(),
          .smooth = attention.at("smooth"),
          .normalize = attention.at("normalize"),
          .angular = attention.at("dotr"),
          .norm_epsilon = norm.at("eps")};
}

SeAtten read_attention(Source& source, const Json& part, std::size_t channels) {
  const Json::array_t& items = formats::to_list(part.at("attention_layers").at("attention_layers"));
  if (items.size() > model_limits::layers) fail("it has too many attention layers");
  SeAtten family;
  std::vector<AttentionLayer> layers;
  for (const Json& item : items) {
    const SeAtten settings = read_attention_layer(source, item, channels, layers);
    if (layers.size() > 1 && settings != family)
      fail("attention layers that differ in their settings are not supported");
    family = settings;
  }
  family.layers = std::move(layers);
  return family;
}

}  // namespace

void read_atten(Source& source, const Json& part, Block& block) {
  if (part.value("lmax", Json(1)) != 1) formats::refuse_feature("se_atten with an lmax above 1");
  SeAtten family = read_attention(source, part, block.channels);
  family.axis_neuron = formats::to_count(part.at("axis_neuron"));
  family.appends_type = part.value("concat_output_tebd", true);

  TypeEmbedding& types = block.types;
  types.values = read_type_values(source, part.at("type_embedding"), block.ntypes);
  const bool strip = part.contains("embeddings_strip");
  types.mode = strip ? TypeMode::strip : TypeMode::concat;
  types.two_sided = !part.at("type_one_side").get<bool>();
  if (strip) types.gate_network = source.network(part["embeddings_strip"].at("networks").at(0));

  const bool smooth = part.value("smooth_type_embedding", true);
  if (strip && !family.layers.empty() && smooth != family.smooth)
    fail("only one of its type embedding and its attention is smooth");
  if (family.smooth || (smooth && strip)) block.damping = Damping::quintic;
  if (!(smooth && strip) && std::ranges::any_of(block.pairs, &TypePair::mean)) {
    formats::refuse_feature(
        "se_atten with neither set_davg_zero nor a smooth, stripped type embedding, whose energy "
        "in DeePMD-kit depends on the order of the atoms,");
  }
  block.family = std::move(family);
}

}  // namespace dpsinter::dpmodel
