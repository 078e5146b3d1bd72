// But for spread_over_x(), the weights are drawn from the distributions that DeePMD-kit uses.
#include "train/new_model.h"

#include <map>
#include <numeric>

#include "core/error.h"
#include "core/random.h"
#include "model/dpa4c.h"
#include "model/validate.h"

namespace dpsinter::train {
namespace {

class Builder {
 public:
  Builder(const ModelSettings& settings, std::size_t ntypes, std::uint64_t seed)
      : settings_(settings), ntypes_(ntypes), seed_(seed) {}

  Model build() {
    require_excluded_types(settings_, ntypes_);
    model_.ntypes = ntypes_;
    if (const auto& shared = settings_.type_embedding) {
      reseed(shared->seed);
      shared_types_ = type_values(shared->width);
    }
    for (const DescriptorSettings& descriptor : settings_.descriptors)
      model_.blocks.push_back(block(descriptor));
    const bool pooled = std::ranges::any_of(model_.blocks, &Block::pooled);
    if (!pooled) model_.type_input = shared_types_;
    add_head();
    return std::move(model_);
  }

  Model with_new_head(Model model) {
    model_ = std::move(model);
    model_.heads.clear();
    add_head();
    return std::move(model_);
  }

 private:
  // Each part has its own stream, even where all are given one seed.
  void reseed(const std::optional<std::uint64_t>& own) {
    random_ = {own.value_or(seed_), 2, parts_++};
  }

  Array normal(std::vector<std::size_t> shape, double mean, double deviation) {
    const std::size_t count = element_count(shape, model_limits::values);
    values_ += count;
    if (values_ > model_limits::values)
      fail("the model has more values than the limit of {}", model_limits::values);
    Array array{std::move(shape), std::vector<double>(count)};
    for (double& value : array.values) value = mean + deviation * random_.normal();
    array.cast(settings_.precision);
    return array;
  }

  Layer linear(std::size_t inputs, std::size_t outputs, std::size_t fan) {
    Array weight = normal({inputs, outputs}, 0, 1 / std::sqrt(static_cast<double>(fan)));
    return {std::move(weight), normal({outputs}, 0, 1)};
  }

  Array type_values(std::size_t width) { return linear(ntypes_, width, ntypes_ + width).weight; }

  Network embedding(const NetSettings& net, std::size_t inputs) {
    Network network;
    for (const std::size_t outputs : net.neuron) {
      Layer& layer = network.layers.emplace_back(linear(inputs, outputs, inputs + outputs));
      layer.activation = net.activation;
      layer.residual = outputs == inputs || outputs == 2 * inputs;
      if (net.resnet_dt && layer.residual) layer.timestep = normal({outputs}, 1, 0.001);
      inputs = outputs;
    }
    return network;
  }

  // Each neuron responds to its own part of the range of x, which is about -0.5 to 9, and more
  // sharply at the far distances where most neighbours are.
  void spread_over_x(Layer& layer) {
    const std::size_t count = layer.outputs();
    for (std::size_t i = 0; i < count; ++i) {
      // By the golden ratio, so that the first few neurons, which feed the axes, are spread too.
      const double place = std::fmod(0.5 + static_cast<double>(i) / std::numbers::phi, 1.0);
      const double centre = 0.7 * std::pow(12.0, place) - 1;
      const double slope = (random_.uniform() < 0.5 ? -1.5 : 1.5) / (centre + 1);
      layer.weight.values[i] = slope;
      layer.bias.values[i] = -slope * centre;
    }
    layer.weight.cast(settings_.precision);
    layer.bias.cast(settings_.precision);
  }

  void add_types(const DescriptorSettings& settings, Block& block) {
    TypeEmbedding& types = block.types;
    const bool takes_shared = std::holds_alternative<SeA>(block.family) && !shared_types_.empty();
    if (!block.pooled() && !takes_shared) return;
    types.mode = block.pooled() ? settings.type_mode : TypeMode::concat;
    types.two_sided = !settings.one_side;
    types.values = shared_types_.empty() ? type_values(settings.type_width) : shared_types_;
    if (types.mode == TypeMode::strip) types.gate_network = embedding(settings.net, types.inputs());
  }

  void add_attention(const DescriptorSettings& settings, SeAtten& family, Block& block) {
    const std::size_t channels = block.channels;
    const std::size_t hidden = settings.attention_width;
    for (std::size_t index = 0; index < settings.attention_layers; ++index) {
      const auto projection = [&] { return linear(channels, hidden, channels + 3 * hidden); };
      family.layers.push_back({projection(), projection(), projection(),
                               linear(hidden, channels, hidden + channels),
                               normal({channels}, 1, 0), normal({channels}, 0, 0)});
    }
    family.smooth = settings.smooth && !family.layers.empty();
    if (family.smooth || (settings.smooth && block.types.mode == TypeMode::strip))
      block.damping = Damping::quintic;
  }

  void add_pairs(const DescriptorSettings& settings, Block& block) {
    const bool three_body = std::holds_alternative<SeT>(block.family);
    const std::size_t inputs =
        1 + (block.types.mode == TypeMode::concat ? block.types.inputs() : 0);
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> made;
    for (std::size_t index = 0; index < ntypes_ * ntypes_; ++index) {
      const std::size_t centre = index / ntypes_;
      const std::size_t neighbor = index % ntypes_;
      TypePair& pair = block.pairs.emplace_back();
      const bool excluded = lists(settings.excluded, centre, neighbor);
      if (!three_body && !block.pooled() && (excluded || block.sel[neighbor] == 0)) continue;
      if (excluded || lists(settings_.hidden_pairs, centre, neighbor))
        pair.exclusion = Exclusion::hidden;
      std::pair<std::size_t, std::size_t> key = {settings.one_side ? 0 : centre, neighbor};
      if (three_body) key = std::minmax(centre, neighbor);
      if (block.types.mode != TypeMode::none) key = {};
      const auto [entry, is_new] = made.emplace(key, made.size());
      pair.embedding = entry->second;
      if (!is_new) continue;
      Network network = embedding(settings.net, inputs);
      if (!three_body) spread_over_x(network.layers[0]);
      block.embeddings.emplace_back(std::move(network));
    }
  }

  Block dpa4c_block(const DescriptorSettings& settings, Dpa4c family) {
    dpa4c::for_each_weight(family, [&](std::string_view name, Array& array, const auto& shape) {
      if (shape.empty()) return;
      // DeePMD-kit's probes start orthonormal, and these have that length on average.
      const std::size_t fan = name.starts_with("probes") ? shape[0] : shape[0] + shape.back();
      array = normal(shape, 0, 1 / std::sqrt(static_cast<double>(fan)));
    });
    const auto gaps = static_cast<double>(std::max<std::size_t>(family.basis_size - 1, 1));
    for (std::size_t n = 0; n < family.basis_size; ++n) {
      const auto index = static_cast<double>(n);
      family.frequencies.values[n] = family.gaussian
                                         ? settings.rcut * index / gaps
                                         : std::numbers::pi * (index + 1) / settings.rcut;
    }
    family.frequencies.cast(settings_.precision);
    family.mean = Array::of(std::vector(family.size(), 0.0));
    family.deviation = Array::of(std::vector(family.size(), 1.0));
    Block block = dpa4c::make_block(family, ntypes_, settings.rcut);
    block.types.values = type_values(family.channels);
    for (std::size_t index = 0; index < block.pairs.size(); ++index) {
      const std::size_t a = index / ntypes_;
      const std::size_t b = index % ntypes_;
      if (lists(settings.excluded, a, b) || lists(settings_.hidden_pairs, a, b))
        block.pairs[index].exclusion = Exclusion::hidden;
    }
    return block;
  }

  Block block(const DescriptorSettings& settings) {
    reseed(settings.net.seed);
    if (const auto* family = std::get_if<Dpa4c>(&settings.family.value()))
      return dpa4c_block(settings, *family);
    const std::size_t slots = std::reduce(settings.sel.begin(), settings.sel.end());
    Block block{.family = settings.family.value_or(Family()),
                .ntypes = ntypes_,
                .rcut = settings.rcut,
                .rcut_smth = settings.rcut_smth,
                .switch_width = settings.rcut - settings.rcut_smth,
                .sel = settings.sel,
                .normalization = static_cast<double>(slots),
                .channels = settings.net.neuron.back(),
                .protection = settings.protection};
    if (slots == 0) fail("{}.sel leaves room for no neighbour", settings.path);
    if (block.pooled()) {
      block.sel = {slots};
    } else if (block.sel.size() != ntypes_) {
      fail("{}.sel has {} entries for {} types", settings.path, block.sel.size(), ntypes_);
    }
    add_types(settings, block);
    add_pairs(settings, block);
    if (auto* atten = std::get_if<SeAtten>(&block.family)) add_attention(settings, *atten, block);
    return block;
  }

  Network fitting_net(std::size_t width) {
    const FittingSettings& fitting = settings_.fitting;
    Network network;
    std::size_t inputs =
        model_.descriptor_size() + model_.type_input_size() + fitting.fparam + fitting.aparam;
    for (const std::size_t outputs : fitting.net.neuron) {
      Layer layer = linear(inputs, outputs, inputs + outputs);
      layer.activation = fitting.net.activation;
      layer.residual = outputs == inputs && !network.layers.empty();
      if (fitting.net.resnet_dt && layer.residual) layer.timestep = normal({outputs}, 0.1, 0.001);
      network.layers.push_back(std::move(layer));
      inputs = outputs;
    }
    network.layers.push_back(linear(inputs, width, inputs + width));
    network.layers.back().bias = Array::of(std::vector<double>(width));
    return network;
  }

  void add_head() {
    Head head = new_output(settings_, ntypes_);
    if (head.takes_vectors() && model_.vector_channels() == 0)
      fail("{} needs a descriptor with vectors, such as se_e2_a or se_atten",
           describe_output(head));
    reseed(settings_.fitting.net.seed);
    const bool shared =
        std::ranges::any_of(model_.blocks, &Block::pooled) || !model_.type_input.empty();
    std::vector<Network> nets(shared ? 1 : ntypes_);
    for (Network& net : nets) net = fitting_net(head.net_outputs(model_.vector_channels()));
    head.set_nets(std::move(nets));
    model_.heads.push_back(std::move(head));
  }

  const ModelSettings& settings_;
  std::size_t ntypes_;
  std::uint64_t seed_;
  Random random_ = {0};
  std::uint64_t parts_ = 0;
  std::size_t values_ = 0;
  Array shared_types_;
  Model model_;
};

}  // namespace

void require_excluded_types(const ModelSettings& settings, std::size_t ntypes) {
  const auto require = [&](std::string_view key, std::size_t type) {
    if (type >= ntypes) fail("{} has the type {}, but there are {} types", key, type, ntypes);
  };
  for (const auto& [a, b] : settings.hidden_pairs)
    require("model.pair_exclude_types", std::max(a, b));
  for (const DescriptorSettings& own : settings.descriptors) {
    for (const auto& [a, b] : own.excluded) require(own.path + ".exclude_types", std::max(a, b));
  }
  for (const std::size_t type : settings.silent_types) require("model.atom_exclude_types", type);
  for (const std::size_t type :
       settings.fitting.selected_types.value_or(std::vector<std::size_t>()))
    require("model.fitting_net.sel_type", type);
}

Head new_output(const ModelSettings& settings, std::size_t ntypes) {
  const FittingSettings& fitting = settings.fitting;
  if (fitting.atom_ener.size() > ntypes)
    fail("model.fitting_net.atom_ener has {} entries for {} types", fitting.atom_ener.size(),
         ntypes);
  if (fitting.scale.size() > 1 && fitting.scale.size() != ntypes)
    fail("model.fitting_net.scale has {} entries for {} types", fitting.scale.size(), ntypes);
  require_excluded_types(settings, ntypes);
  Head head = make_head(fitting.kind, ntypes, fitting.width);
  if (!fitting.name.empty()) head.name = fitting.name;
  head.full_matrix = fitting.full_matrix;
  head.intensive = fitting.intensive;
  for (std::size_t type = 0; type < fitting.atom_ener.size(); ++type) {
    head.subtracts_vacuum[type] = fitting.atom_ener[type].has_value();
    head.inner_bias.values[type] = fitting.atom_ener[type].value_or(0);
  }
  for (std::size_t type = 0; type < ntypes; ++type) {
    head.excluded[type] = settings.silences(type);
    if (!fitting.scale.empty() && !head.excluded[type])
      std::fill_n(&head.scale.values[type * head.width], head.width,
                  fitting.scale[type % fitting.scale.size()]);
  }
  return head;
}

void renew_head(Model& model, const ModelSettings& settings, std::uint64_t seed) {
  const auto unscaled = [](std::size_t size) {
    return size == 0 ? InputScaling()
                     : InputScaling{Array::of(std::vector<double>(size)),
                                    Array::of(std::vector<double>(size, 1))};
  };
  model.fparam = unscaled(settings.fitting.fparam);
  model.aparam = unscaled(settings.fitting.aparam);
  model.short_range.reset();
  model.long_range.reset();
  model.training_script.clear();
  const std::size_t ntypes = model.ntypes;
  // The input's types may be in another order, so what depends on them is set later.
  ModelSettings plain = settings;
  plain.silent_types = {};
  plain.hidden_pairs = {};
  plain.descriptors = {};
  plain.fitting.selected_types.reset();
  plain.fitting.scale = {};
  plain.fitting.atom_ener = {};
  model = Builder(plain, ntypes, seed).with_new_head(std::move(model));
}

Model new_model(const ModelSettings& settings, std::size_t ntypes, std::uint64_t seed) {
  return Builder(settings, ntypes, seed).build();
}

}  // namespace dpsinter::train
