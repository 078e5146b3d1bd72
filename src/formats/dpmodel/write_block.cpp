#include "formats/dpmodel/write_block.h"

#include <algorithm>
#include <cmath>

#include "formats/dpmodel/dpa4c.h"
#include "formats/dpmodel/representable.h"

namespace dpsinter::dpmodel {
namespace {

// The pairs, each once, for which `holds`. DeePMD-kit's lists apply in both orders.
template <typename Holds>
Json pair_list(const Block& block, Holds holds) {
  Json list = Json::array();
  for (std::size_t a = 0; a < block.ntypes; ++a) {
    for (std::size_t b = a; b < block.ntypes; ++b) {
      const auto matters = [&](std::size_t type) { return block.pooled() || block.sel[type] > 0; };
      const bool there = matters(b) && holds(block.pair(a, b));
      const bool back = matters(a) && holds(block.pair(b, a));
      if (matters(a) && matters(b) && there != back)
        cannot_represent("it excludes a pair of types in one order only");
      if (there || back) list.push_back(Json::array({a, b}));
    }
  }
  return list;
}

// The outputs of all three, side by side.
Layer joined(const AttentionLayer& layer) {
  const std::size_t width = layer.query.outputs();
  Layer all{.weight = {{layer.query.inputs(), 3 * width}}, .bias = {{3 * width}}};
  for (std::size_t row = 0; row < layer.query.inputs(); ++row) {
    for (const Layer* part : {&layer.query, &layer.key, &layer.value}) {
      std::copy_n(&part->weight.values[row * width], width, std::back_inserter(all.weight.values));
      if (row == 0) std::ranges::copy(part->bias.values, std::back_inserter(all.bias.values));
    }
  }
  return all;
}

class BlockWriter {
 public:
  BlockWriter(const Sink& sink, const Block& block)
      : sink_(sink), block_(block), ntypes_(block.ntypes) {}

  Json write() const {
    Json json = block_.is_dpa4c() ? Json{{"exclude_types", Json::array()}} : common_settings();
    json.update(std::visit([this](const auto& family) { return own(family); }, block_.family));
    return json;
  }

 private:
  Json common_settings() const {
    Json json = shape_of(std::get<Network>(block_.embeddings.front()), 0);
    const auto excluded = [](const TypePair& pair) {
      return !pair.embedding || pair.exclusion == Exclusion::erased;
    };
    json.update({{"@class", "Descriptor"},
                 {"@version", 2},
                 {"rcut", block_.rcut},
                 {"rcut_smth", block_.rcut_smth},
                 {"sel", block_.sel},
                 {"set_davg_zero", std::ranges::none_of(block_.pairs, &TypePair::mean)},
                 {"precision", name_of(sink_.dtype)},
                 {"env_mat", {{"rcut", block_.rcut}, {"rcut_smth", block_.rcut_smth}}},
                 {"exclude_types", pair_list(block_, excluded)},
                 {"env_protection", block_.protection},
                 {"type_map", sink_.model.type_map},
                 {"trainable", true},
                 {"@variables", statistics()}});
    return json;
  }

  Json statistics() const {
    const std::size_t components = std::holds_alternative<SeR>(block_.family) ? 1 : 4;
    Array mean{{ntypes_, static_cast<std::size_t>(block_.normalization), components}};
    Array deviation = mean;
    for (std::size_t centre = 0; centre < ntypes_; ++centre) {
      for (std::size_t type = 0; type < block_.sel.size(); ++type) {
        const TypePair& pair = block_.pair(centre, type);
        for (std::size_t i = 0; i < components * block_.sel[type]; ++i) {
          // With a mean, the empty slots of an excluded pair would add to T₀ in PyTorch.
          mean.values.push_back(i % components == 0 && pair.embedding ? pair.mean : 0);
          deviation.values.push_back(i % components == 0 ? pair.scalar_std : pair.vector_std);
        }
      }
    }
    return {{"davg", sink_.rounded(mean)}, {"dstd", sink_.rounded(deviation)}};
  }

  // The centre's type runs fastest. An excluded pair needs some network, which is never used.
  Json embeddings(std::size_t axes) const {
    std::vector<std::size_t> chosen(axes == 2 ? ntypes_ * ntypes_ : axes == 1 ? ntypes_ : 1);
    for (std::size_t index = 0; index < block_.pairs.size() && axes > 0; ++index) {
      const std::size_t neighbor = index % ntypes_;
      if (const auto embedding = block_.pairs[index].embedding)
        chosen[axes == 1 ? neighbor : neighbor * ntypes_ + index / ntypes_] = *embedding;
    }
    Json networks = Json::array();
    for (const std::size_t index : chosen)
      networks.push_back(sink_.network(std::get<Network>(block_.embeddings[index]), false));
    return sink_.collection(networks, axes, false);
  }

  bool one_sided() const {
    std::vector<std::optional<std::size_t>> of_neighbor(ntypes_);
    for (std::size_t index = 0; index < block_.pairs.size(); ++index) {
      const auto embedding = block_.pairs[index].embedding;
      if (!embedding) continue;
      if (of_neighbor[index % ntypes_].value_or(*embedding) != *embedding) return false;
      of_neighbor[index % ntypes_] = embedding;
    }
    return true;
  }

  Json own(const SeA& family) const {
    return {{"type", "se_e2_a"},
            {"axis_neuron", family.axis_neuron},
            {"type_one_side", one_sided()},
            {"embeddings", embeddings(one_sided() ? 1 : 2)},
            {"spin", nullptr}};
  }

  Json own(const Dpa4c& /*family*/) const { return write_dpa4c(sink_, block_); }

  Json own(const SeR& /*family*/) const {
    if (!one_sided() ||
        !pair_list(block_, [](const TypePair& pair) { return !pair.embedding; }).empty())
      cannot_represent("the se_e2_r of a .dp is one-sided");
    return {{"type", "se_e2_r"},
            {"type_one_side", true},
            {"embeddings", embeddings(1)},
            {"spin", nullptr}};
  }

  Json own(const SeT& /*family*/) const {
    if (std::ranges::count(block_.sel, 0U) > 0)
      cannot_represent("the se_e3 of a .dp has no sel of 0");
    return {{"type", "se_e3"}, {"embeddings", embeddings(2)}};
  }

  Json own(const SeAtten& family) const {
    const TypeEmbedding& types = block_.types;
    const bool strip = types.mode == TypeMode::strip;
    const Json layers = attention(family);
    Json json = {{"type", "dpa1"},
                 {"ntypes", ntypes_},
                 {"axis_neuron", family.axis_neuron},
                 {"tebd_dim", types.width()},
                 {"tebd_input_mode", strip ? "strip" : "concat"},
                 {"type_one_side", !types.two_sided},
                 {"smooth_type_embedding", block_.damping != Damping::none},
                 {"concat_output_tebd", family.appends_type},
                 {"attn", layers["hidden_dim"]},
                 {"attn_layer", family.layers.size()},
                 {"attn_dotr", family.angular},
                 {"attn_mask", false},
                 {"use_econf_tebd", false},
                 {"use_tebd_bias", false},
                 {"spin", nullptr},
                 {"embeddings", embeddings(0)},
                 {"attention_layers", layers},
                 {"type_embedding", type_embedding()}};
    for (const char* key : {"scaling_factor", "normalize", "temperature", "trainable_ln", "ln_eps"})
      json[key] = layers[key];
    if (strip)
      json["embeddings_strip"] =
          sink_.collection(Json::array({sink_.network(types.gate_network, false)}), 0, false);
    return json;
  }

  // One linear layer of the types' one-hot codes, which skips at these widths.
  Json type_embedding() const {
    const std::size_t width = block_.types.width();
    Layer layer{.weight = block_.types.values,
                .residual = width == ntypes_ || width == 2 * ntypes_};
    for (std::size_t column = 0; layer.residual && column < width; ++column)
      layer.weight.values[column % ntypes_ * width + column] -= 1;
    return {{"@class", "TypeEmbedNet"},
            {"@version", 2},
            {"ntypes", ntypes_},
            {"neuron", Json::array({width})},
            {"resnet_dt", false},
            {"precision", name_of(sink_.dtype)},
            {"activation_function", "linear"},
            {"trainable", true},
            {"padding", true},
            {"use_econf_tebd", false},
            {"use_tebd_bias", false},
            {"type_map", sink_.model.type_map},
            {"embedding", sink_.network({{layer}}, false)}};
  }

  Json attention(const SeAtten& family) const {
    const std::size_t hidden = family.layers.empty() ? 1 : family.layers[0].query.outputs();
    const bool usual =
        family.layers.empty() || std::abs(family.score_scale * std::sqrt(hidden) - 1) < 1e-14;
    const Json shared = {{"nnei", block_.sel[0]},
                         {"embed_dim", block_.channels},
                         {"hidden_dim", hidden},
                         {"dotr", family.angular},
                         {"do_mask", false},
                         {"scaling_factor", 1.0},
                         {"normalize", family.normalize},
                         {"temperature", usual ? Json() : Json(family.score_scale)},
                         {"precision", name_of(sink_.dtype)}};
    const auto with = [](Json json, const Json& more) {
      json.update(more);
      return json;
    };
    const Json normed = with(shared, {{"trainable_ln", true}, {"ln_eps", family.norm_epsilon}});
    Json layers = Json::array();
    for (const AttentionLayer& layer : family.layers) {
      const Json gated = with(shared, {{"num_heads", 1},
                                       {"bias", true},
                                       {"smooth", family.smooth},
                                       {"in_proj", sink_.layer(joined(layer))},
                                       {"out_proj", sink_.layer(layer.out)}});
      const Json norm = {
          {"@class", "LayerNorm"},
          {"@version", 1},
          {"eps", family.norm_epsilon},
          {"trainable", true},
          {"precision", name_of(sink_.dtype)},
          {"@variables", {{"w", sink_.rounded(layer.scale)}, {"b", sink_.rounded(layer.shift)}}}};
      layers.push_back(with(normed, {{"attention_layer", gated}, {"attn_layer_norm", norm}}));
    }
    return with(normed, {{"@class", "NeighborGatedAttention"},
                         {"@version", 1},
                         {"layer_num", layers.size()},
                         {"attention_layers", layers}});
  }

  const Sink& sink_;
  const Block& block_;
  std::size_t ntypes_;
};

}  // namespace

Json write_block(const Sink& sink, const Block& block) { return BlockWriter(sink, block).write(); }

Json hidden_pairs(const Block& block) {
  return pair_list(block, [](const TypePair& pair) { return pair.exclusion == Exclusion::hidden; });
}

}  // namespace dpsinter::dpmodel
