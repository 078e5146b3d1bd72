#include "train/adopt.h"

#include <fmt/ranges.h>

#include <numeric>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "model/select_types.h"
#include "model/validate.h"

namespace dpsinter::train {
namespace {

class Comparison {
 public:
  template <typename Value>
  void compare(const std::string& key, const Value& asked, const Value& found) {
    if (!difference && asked != found)
      difference = fmt::format("{} is {}, but the model's is {}", key, asked, found);
  }

  // Graphs round them to float32.
  void compare_length(const std::string& key, double asked, double found) {
    compare(key, static_cast<float>(asked), static_cast<float>(found));
  }

  void compare_net(const std::string& path, const NetSettings& net, std::span<const Layer> layers) {
    std::vector<std::size_t> widths;
    for (const Layer& layer : layers) widths.push_back(layer.outputs());
    compare(path + ".neuron", net.neuron, widths);
    if (layers.empty()) return;
    const auto name = [](const Activation& one) {
      return one.kind == Activation::Kind::gelu_tf ? "gelu" : name_of(one.kind);
    };
    compare(path + ".activation_function", name(net.activation), name(layers[0].activation));
  }

  void compare_block(const DescriptorSettings& settings, const Family& family, const Block& block) {
    const std::string& path = settings.path;
    compare(path + ".type", std::visit([](const auto& own) { return own.name; }, family),
            block.name());
    compare_length(path + ".rcut", settings.rcut, block.rcut);
    compare_length(path + ".rcut_smth", settings.rcut_smth, block.rcut_smth);
    compare(path + ".env_protection", settings.protection, block.protection);
    std::vector<std::size_t> sel = settings.sel;
    if (block.pooled()) sel = {std::reduce(sel.begin(), sel.end())};
    if (!settings.sel.empty()) compare(path + ".sel", sel, block.sel);
    for (const Embedding& embedding : block.embeddings) {
      if (const auto* network = std::get_if<Network>(&embedding))
        compare_net(path, settings.net, network->layers);
    }
    compare(path + ".axis_neuron", axes_of(family), axes_of(block.family));
    if (const auto* atten = std::get_if<SeAtten>(&block.family))
      compare(path + ".attn_layer", settings.attention_layers, atten->layers.size());
  }

  std::optional<std::string> difference;
};

class LesserDifferences {
 public:
  LesserDifferences(const ModelSettings& settings, const Model& model) : settings_(settings) {
    for (std::size_t i = 0; i < model.blocks.size(); ++i)
      check_block(settings.descriptors[i], model.blocks[i]);
    check_steps("model.fitting_net", settings.fitting.net, model.network_of(0));
    const auto& vacuum = settings.fitting.atom_ener;
    for (std::size_t type = 0; type < model.ntypes(); ++type) {
      check("model.atom_exclude_types",
            (std::ranges::count(settings.silent_types, type) > 0) == (model.out_scale[type] == 0));
      check("model.fitting_net.atom_ener",
            (type < vacuum.size() && vacuum[type]) == model.fittings[type].subtract_vacuum);
    }
    if (!settings.short_range || !model.short_range) return;
    check("model.smin_alpha", near(settings.short_range->alpha, model.short_range->alpha));
    check("model.sw_rmin", near(settings.short_range->inner, model.short_range->inner));
    check("model.sw_rmax", near(settings.short_range->outer, model.short_range->outer));
  }

  std::vector<std::string> keys;

 private:
  static bool near(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

  void check(const std::string& key, bool agrees) {
    if (!agrees && std::ranges::count(keys, key) == 0) keys.push_back(key);
  }

  void check_steps(const std::string& path, const NetSettings& net, const Network& network) {
    for (std::size_t i = 1; i < network.layers.size(); ++i) {
      const Layer& layer = network.layers[i];
      if (layer.residual) check(path + ".resnet_dt", net.resnet_dt != layer.timestep.empty());
    }
  }

  void check_block(const DescriptorSettings& own, const Block& block) {
    const std::string& path = own.path;
    const bool three_body = std::holds_alternative<SeT>(block.family);
    for (std::size_t index = 0; index < block.pairs.size(); ++index) {
      const std::size_t a = index / block.ntypes;
      const std::size_t b = index % block.ntypes;
      const TypePair& pair = block.pairs[index];
      if (!block.pooled() && block.sel[b] == 0) continue;
      const bool excluded = lists(own.excluded, a, b) || lists(settings_.hidden_pairs, a, b);
      if (pair.embedding || !three_body)
        check(path + ".exclude_types or model.pair_exclude_types", excluded != pair.interacts());
      const auto& first = block.pair(0, b).embedding;
      if (a > 0 && first && pair.embedding && !three_body && block.types.mode == TypeMode::none)
        check(path + ".type_one_side", own.one_side == (first == pair.embedding));
    }
    for (const Embedding& embedding : block.embeddings) {
      if (const auto* network = std::get_if<Network>(&embedding))
        check_steps(path, own.net, *network);
    }
    const auto* asked = own.family ? std::get_if<SeAtten>(&*own.family) : nullptr;
    const auto* found = std::get_if<SeAtten>(&block.family);
    if (asked == nullptr || found == nullptr) return;
    check(path + ".tebd_input_mode", own.type_mode == block.types.mode);
    if (!settings_.type_embedding) check(path + ".tebd_dim", own.type_width == block.types.width());
    if (found->layers.empty()) return;
    check(path + ".attn", own.attention_width == found->layers[0].query.outputs());
    check(path + ".attn_dotr", asked->angular == found->angular);
    check(path + ".attn_mask", asked->mask_diagonal == found->mask_diagonal);
    check(path + ".normalize", asked->normalize == found->normalize);
    check(path + ".smooth_type_embedding", asked->smooth == found->smooth);
    check(path + ".scaling_factor or temperature", near(asked->score_scale, found->score_scale));
  }

  const ModelSettings& settings_;
};

}  // namespace

std::vector<std::string> lesser_differences(const ModelSettings& settings, const Model& model) {
  if (!settings.descriptors[0].family || settings.descriptors.size() != model.blocks.size())
    return {};
  return LesserDifferences(settings, model).keys;
}

Model with_type_map(Model model, const std::vector<std::string>& names) {
  if (names.empty() || model.type_map.empty() || model.type_map == names)
    return with_names(std::move(model), names);
  const std::vector<std::size_t> kept = types_named(model, names);
  Model result = select_types(model, kept);
  for (std::size_t index = 0; index < model.blocks.size(); ++index) {
    Block& block = result.blocks[index];
    for (std::size_t pair = 0; pair < block.pairs.size(); ++pair) {
      std::size_t a = kept[pair / kept.size()];
      std::size_t b = kept[pair % kept.size()];
      if (std::holds_alternative<SeT>(block.family)) {
        if (pair / kept.size() > pair % kept.size()) continue;
        if (a > b) std::swap(a, b);
      }
      block.pairs[pair].table = model.blocks[index].pair(a, b).table;
    }
  }
  return result;
}

std::optional<std::string> first_difference(const ModelSettings& settings, const Model& model) {
  if (!settings.descriptors[0].family) return std::nullopt;
  Comparison comparison;
  comparison.compare("the number of descriptors", settings.descriptors.size(), model.blocks.size());
  for (std::size_t i = 0; i < model.blocks.size() && !comparison.difference; ++i) {
    const DescriptorSettings& descriptor = settings.descriptors[i];
    if (descriptor.family)
      comparison.compare_block(descriptor, *descriptor.family, model.blocks[i]);
  }
  const std::span<const Layer> layers = model.network_of(0).layers;
  comparison.compare_net("model.fitting_net", settings.fitting.net,
                         layers.first(layers.size() - 1));
  comparison.compare("model.fitting_net.numb_fparam", settings.fitting.fparam, model.fparam.size());
  comparison.compare("model.fitting_net.numb_aparam", settings.fitting.aparam, model.aparam.size());
  comparison.compare("the use of model.use_srtab", settings.short_range.has_value(),
                     model.short_range.has_value());
  return comparison.difference;
}

std::function<bool(const std::string&)> trainable_arrays(const ModelSettings& settings,
                                                         const Model& model) {
  const std::vector<bool>& flags = settings.fitting.trainable;
  const std::size_t layers = model.network_of(0).layers.size();
  if (flags.size() != 1 && flags.size() != layers) {
    fail("model.fitting_net.trainable has {} entries for {} layers, with the last one",
         flags.size(), layers);
  }
  std::vector<std::string> fixed;  // The starts of names.
  for (std::size_t type = 0; type < model.ntypes(); ++type) {
    for (std::size_t layer = 0; layer < layers; ++layer) {
      if (!flags[layer % flags.size()])
        fixed.push_back(fmt::format("fitting.{}.layer.{}.", type, layer));
    }
  }
  const bool types_fixed = settings.type_embedding && !settings.type_embedding->trainable;
  if (types_fixed) fixed.emplace_back("fitting.types");
  for (std::size_t block = 0; block < model.blocks.size(); ++block) {
    const DescriptorSettings& own = settings.descriptors[block % settings.descriptors.size()];
    const std::string start = fmt::format("descriptor.{}.", block);
    if (!own.trainable) fixed.push_back(start);
    if (types_fixed) fixed.push_back(start + "types");
    for (std::size_t layer = 0; layer < model_limits::layers && !own.trainable_norm; ++layer) {
      for (const char* part : {"scale", "shift"})
        fixed.push_back(fmt::format("{}attention.{}.{}", start, layer, part));
    }
  }
  return [fixed](const std::string& name) {
    return std::ranges::none_of(fixed,
                                [&](const std::string& start) { return name.starts_with(start); });
  };
}

}  // namespace dpsinter::train
