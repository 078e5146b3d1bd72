#include "train/differences.h"

#include <fmt/ranges.h>

#include <numeric>

#include "train/bias.h"
#include "train/input/read_model.h"

namespace dpsinter::train {
namespace {

// In the configuration of the step "train": the input's keys that the model does not follow.
constexpr const char* not_taken = "not_taken";

class Comparison {
 public:
  Comparison(const ModelSettings& settings, const Model& model)
      : settings_(settings), model_(model) {}

  std::vector<Difference> run() {
    const bool described = settings_.descriptors[0].family.has_value();
    if (described) compare("the number of descriptors", settings_.descriptors.size(), blocks());
    const bool aligned = described && found_.empty();
    for (std::size_t i = 0; i < blocks(); ++i) {
      if (aligned) compare_block(settings_.descriptors[i], model_.blocks[i]);
      compare_pairs(aligned ? &settings_.descriptors[i] : nullptr, model_.blocks[i]);
    }
    if (described) compare_fitting();
    compare_silent_types(described);
    if (described || settings_.short_range) compare_short_range();
    return std::move(found_);
  }

 private:
  std::size_t blocks() const { return model_.blocks.size(); }

  template <typename Value>
  void compare(const std::string& key, const Value& asked, const Value& found) {
    if (asked == found || std::ranges::count(found_, key, &Difference::key) > 0) return;
    found_.push_back({key, fmt::format("{}", asked), fmt::format("{}", found)});
  }

  // Graphs round numbers to float32.
  void compare_number(const std::string& key, double asked, double found) {
    if (std::abs(asked - found) <= 1e-6 * std::abs(found)) return;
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
    for (const Layer& layer : layers.subspan(1)) {
      if (layer.residual) compare(path + ".resnet_dt", net.resnet_dt, !layer.timestep.empty());
    }
  }

  void compare_block(const DescriptorSettings& own, const Block& block) {
    if (!own.family) return;
    const std::string& path = own.path;
    compare(path + ".type", std::visit([](const auto& one) { return one.name; }, *own.family),
            block.name());
    compare_number(path + ".rcut", own.rcut, block.rcut);
    const auto* sizes = std::get_if<Dpa4c>(&*own.family);
    if (sizes != nullptr && block.is_dpa4c())
      return compare_dpa4c(path, *sizes, std::get<Dpa4c>(block.family));
    compare_number(path + ".rcut_smth", own.rcut_smth, block.rcut_smth);
    compare_number(path + ".env_protection", own.protection, block.protection);
    std::vector<std::size_t> sel = own.sel;
    if (block.pooled()) sel = {std::reduce(sel.begin(), sel.end())};
    if (!own.sel.empty()) compare(path + ".sel", sel, block.sel);
    for (const Embedding& embedding : block.embeddings) {
      if (const auto* network = std::get_if<Network>(&embedding))
        compare_net(path, own.net, network->layers);
    }
    compare(path + ".axis_neuron", axes_of(*own.family), axes_of(block.family));
    if (!std::holds_alternative<SeT>(block.family)) compare_types(own, block);
    const auto* asked = std::get_if<SeAtten>(&*own.family);
    const auto* found = std::get_if<SeAtten>(&block.family);
    if (asked != nullptr && found != nullptr) compare_attention(own, block, *asked, *found);
  }

  void compare_dpa4c(const std::string& path, const Dpa4c& asked, const Dpa4c& found) {
    const auto basis = [](const Dpa4c& one) {
      return std::string_view(one.gaussian ? "gaussian" : "bessel");
    };
    compare(path + ".channels", asked.channels, found.channels);
    compare(path + ".lmax", asked.lmax, found.lmax);
    compare(path + ".basis_type", basis(asked), basis(found));
    compare(path + ".n_radial", asked.basis_size, found.basis_size);
    compare(path + ".radial_modes", asked.modes, found.modes);
  }

  void compare_types(const DescriptorSettings& own, const Block& block) {
    const std::string key = own.path + ".type_one_side";
    if (const auto& shared = settings_.type_embedding;
        shared && block.name() != SeR::name && block.types.gate_table.empty()) {
      compare("the width of model.type_embedding", shared->width, block.types.width());
    }
    if (block.types.mode != TypeMode::none) {
      if (block.types.gate_table.empty()) compare(key, own.one_side, !block.types.two_sided);
      return;
    }
    for (std::size_t index = block.ntypes; index < block.pairs.size(); ++index) {
      const auto& first = block.pair(0, index % block.ntypes).embedding;
      const auto& other = block.pairs[index].embedding;
      if (first && other) compare(key, own.one_side, first == other);
    }
  }

  void compare_attention(const DescriptorSettings& own, const Block& block, const SeAtten& asked,
                         const SeAtten& found) {
    const std::string& path = own.path;
    const auto mode = [](TypeMode one) {
      return std::string_view(one == TypeMode::strip ? "strip" : "concat");
    };
    compare(path + ".attn_layer", own.attention_layers, found.layers.size());
    compare(path + ".tebd_input_mode", mode(own.type_mode), mode(block.types.mode));
    if (!settings_.type_embedding && !block.types.values.empty())
      compare(path + ".tebd_dim", own.type_width, block.types.width());
    compare(path + ".concat_output_tebd", asked.appends_type,
            found.appends_type || !model_.type_input.empty());
    if (block.types.mode == TypeMode::strip || !found.layers.empty())
      compare(path + ".smooth_type_embedding", own.smooth, block.damping != Damping::none);
    if (found.layers.empty()) return;
    compare(path + ".attn", own.attention_width, found.layers[0].query.outputs());
    compare(path + ".attn_dotr", asked.angular, found.angular);
    compare(path + ".attn_mask", asked.mask_diagonal, found.mask_diagonal);
    compare(path + ".normalize", asked.normalize, found.normalize);
    compare_number(path + ".ln_eps", asked.norm_epsilon, found.norm_epsilon);
    compare_number(
        fmt::format("the scale of the scores, from {}.scaling_factor or temperature,", path),
        asked.score_scale, found.score_scale);
  }

  // With no `own`, the model may exclude more pairs than the input does.
  void compare_pairs(const DescriptorSettings* own, const Block& block) {
    TypePairs asked;
    TypePairs found;
    for (std::size_t index = 0; index < block.pairs.size(); ++index) {
      const std::size_t a = index / block.ntypes;
      const std::size_t b = index % block.ntypes;
      if (!block.pooled() && block.sel[b] == 0) continue;
      const TypePair& pair = block.pairs[index];
      const bool excluded = std::holds_alternative<SeT>(block.family)
                                ? pair.exclusion != Exclusion::none
                                : !block.sees(a, b);
      if (excluded) found.push_back({a, b});
      if (lists(settings_.hidden_pairs, a, b) ||
          (own != nullptr ? lists(own->excluded, a, b) : excluded))
        asked.push_back({a, b});
    }
    compare(own == nullptr ? "model.pair_exclude_types"
                           : own->path + ".exclude_types with model.pair_exclude_types",
            asked, found);
  }

  void compare_silent_types(bool described) {
    std::vector<std::size_t> asked;
    std::vector<std::size_t> found;
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      const bool silent = model_.head().excluded[type];
      if (silent) found.push_back(type);
      if (settings_.silences(type) || (silent && !described)) asked.push_back(type);
    }
    compare(settings_.fitting.selected_types ? "the list of types that sel_type leaves out"
                                             : "model.atom_exclude_types",
            asked, found);
  }

  void compare_fitting() {
    const FittingSettings& fitting = settings_.fitting;
    const std::span<const Layer> layers = model_.head().net_of(0).layers;
    compare_net("model.fitting_net", fitting.net, layers.first(layers.size() - 1));
    compare("model.fitting_net.numb_fparam", fitting.fparam, model_.fparam.size());
    compare("model.fitting_net.numb_aparam", fitting.aparam, model_.aparam.size());
    compare("model.fitting_net.fit_diag", !fitting.full_matrix, !model_.head().full_matrix);
    compare("model.fitting_net.intensive", fitting.intensive, model_.head().intensive);
    if (!model_.head().is_energy()) return;
    const std::vector<double> bias = energy_bias(model_);
    const auto text = [](std::optional<double> energy) {
      return energy ? fmt::format("{}", static_cast<float>(*energy)) : "null";
    };
    for (std::size_t type = 0; type < model_.ntypes; ++type) {
      if (model_.head().excluded[type]) continue;
      const bool vacuum = model_.head().subtracts_vacuum[type];
      compare(fmt::format("model.fitting_net.atom_ener[{}]", type),
              text(type < fitting.atom_ener.size() ? fitting.atom_ener[type] : std::nullopt),
              text(vacuum ? std::optional(bias[type]) : std::nullopt));
    }
  }

  void compare_short_range() {
    const auto& asked = settings_.short_range;
    const auto& found = model_.short_range;
    compare("the use of model.use_srtab", asked.has_value(), found.has_value());
    if (!asked || !found) return;
    compare_number("model.smin_alpha", asked->alpha, found->alpha);
    compare_number("model.sw_rmin", asked->inner, found->inner);
    compare_number("model.sw_rmax", asked->outer, found->outer);
    const auto is_set = [](double bias) { return bias != 0; };
    if (std::ranges::any_of(energy_bias(model_), is_set)) {
      compare("model.srtab_add_bias", asked->add_bias,
              std::ranges::any_of(found->bias.values, is_set));
    }
  }

  const ModelSettings& settings_;
  const Model& model_;
  std::vector<Difference> found_;
};

std::vector<Difference> differences_of_own_script(const Model& model) {
  try {
    const Json script = formats::parse_json(model.training_script);
    Json resolved;
    return differences(read_model(Section(script.at("model"), resolved, "model")), model);
  } catch (const std::exception&) {
    // The script is only a hint. Many models have none, or one with keys that cannot be trained.
    return {};
  }
}

}  // namespace

std::string describe(std::span<const Difference> differences) {
  std::vector<std::string> parts;
  for (const Difference& one : differences)
    parts.push_back(fmt::format("{} is {}, but the model's is {}", one.key, one.asked, one.found));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::vector<Difference> differences(const ModelSettings& settings, const Model& model) {
  return Comparison(settings, model).run();
}

KnownDifferences::KnownDifferences(const Model& model)
    : known_(differences_of_own_script(model)),
      reduced_(std::ranges::any_of(model.history, [](const Step& step) {
        return step.algorithm == "radial_rank" || step.algorithm == "prune";
      })) {
  const auto last = std::find_if(model.history.rbegin(), model.history.rend(),
                                 [](const Step& step) { return step.algorithm == "train"; });
  if (last == model.history.rend()) return;
  const Json config = formats::parse_json(last->config);
  if (!config.contains(not_taken)) return;
  for (const auto& item : config[not_taken].items())
    known_.push_back({item.key(), formats::to_key(item.value())});
}

bool KnownDifferences::contains(const Difference& difference) const {
  if (reduced_ && difference.key.ends_with("neuron")) return true;
  return std::ranges::any_of(known_, [&](const Difference& known) {
    return known.key == difference.key && known.asked == difference.asked;
  });
}

Step training_step(std::span<const Difference> differences) {
  Json config = Json::object();
  for (const Difference& one : differences) config[not_taken][one.key] = one.asked;
  return {"train", formats::to_text(config)};
}

}  // namespace dpsinter::train
