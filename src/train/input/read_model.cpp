#include "train/input/read_model.h"

#include <cmath>

#include "model/validate.h"
#include "train/input/read_output.h"

namespace dpsinter::train {
namespace {

constexpr Section::Range widths = {1, model_limits::width};
constexpr Section::Range types = {0, model_limits::types - 1};

TypePairs read_pairs(Section& section, const std::string& key) {
  TypePairs pairs;
  for (const Json& item : section.to_list(key, section.value({key}, Json::array()))) {
    if (section.to_list(key, item).size() != 2) section.refuse(key, "must hold pairs of types");
    pairs.push_back({section.to_count(key, item[0], types), section.to_count(key, item[1], types)});
  }
  return pairs;
}

class ModelReader {
 public:
  ModelSettings read(Section& section) {
    section.choice({"type"}, {"standard"}, "standard");
    for (const Json& name :
         section.to_list("type_map", section.value({"type_map"}, Json::array()))) {
      if (!name.is_string()) section.refuse("type_map", "must hold the names of elements");
      if (std::ranges::count(model_.type_map, name.get<std::string>()) > 0)
        section.refuse("type_map", fmt::format("has {} twice", quote(name.get<std::string>())));
      model_.type_map.push_back(name);
    }
    if (section.has({"type_embedding"})) read_type_embedding(section.section({"type_embedding"}));
    read_descriptors(section.section({"descriptor"}));
    read_fitting(section.section({"fitting_net"}));
    read_short_range(section);
    if (section.has({"preset_out_bias"})) read_preset_bias(section.section({"preset_out_bias"}));
    model_.hidden_pairs = read_pairs(section, "pair_exclude_types");
    model_.silent_types = section.counts({"atom_exclude_types"}, types, Json::array());
    model_.stat_batches = section.count({"data_stat_nbatch"}, {0, 1e9}, 10);
    model_.stat_protect = section.number({"data_stat_protect"}, {0, 1e12}, 0.01);
    model_.bias_frames = section.count({"data_bias_nsample"}, {0, 1e9}, 10);
    section.ignore(
        {"compress", "info", "model_branch_alias", "bridging_r_inner", "bridging_r_outer"});
    if (section.has({"finetune_head"}) && section.value({"finetune_head"}) != Json(""))
      model_.finetune_head = section.text({"finetune_head"});
    if (section.has({"modifier"})) model_.modifier = read_modifier(section.section({"modifier"}));
    for (const char* key : {"modifier", "use_srtab", "preset_out_bias"}) {
      if (section.has({key}) && model_.fitting.kind != Head::Kind::energy)
        section.refuse(key, "goes only with a fitting_net of the type ener");
    }
    for (const char* key : {"spin", "model_dict", "shared_dict"}) section.only(key);
    if (!section.has({"bridging_method"}) || section.value({"bridging_method"}) != "none")
      section.only("bridging_method", "None");
    section.finish();
    return std::move(model_);
  }

 private:
  void read_precision(Section& section, const char* otherwise = "default") {
    const std::string precision = section.choice(
        {"precision"}, {"default", "float16", "bfloat16", "float32", "float64"}, otherwise);
    if (precision == "float64") model_.precision = DType::float64;
  }

  NetSettings read_net(Section& section, const Json& neuron, bool resnet_dt) {
    NetSettings net{.neuron = section.counts({"neuron", "n_neuron"}, widths, neuron),
                    .resnet_dt = section.flag({"resnet_dt"}, resnet_dt),
                    .seed = read_seed(section)};
    if (net.neuron.size() >= model_limits::layers) section.refuse("neuron", "has too many layers");
    const std::string name = section.text({"activation_function"}, "tanh");
    const std::optional<Activation> activation = deepmd_activation(name);
    if (!activation)
      section.refuse("activation_function", fmt::format("{} is not supported", quote(name)));
    net.activation = *activation;
    read_precision(section);
    return net;
  }

  static void read_sel(Section& section, DescriptorSettings& settings) {
    const Json& sel = section.value({"sel"}, "auto");
    if (sel.is_array()) {
      settings.sel = section.counts({"sel"}, {0, model_limits::sel});
      if (settings.sel.empty()) section.refuse("sel", "is empty");
    } else if (!sel.is_string()) {
      settings.sel = {section.count({"sel"}, {1, model_limits::sel})};
    } else {
      const std::string text = sel;
      const auto margin = text.starts_with("auto:") ? to_double(text.substr(5)) : std::nullopt;
      settings.sel_margin = text == "auto" ? 1.1 : margin.value_or(0);
      if (!(settings.sel_margin > 0 && settings.sel_margin <= 100))
        section.refuse("sel",
                       fmt::format("is {}, expected numbers, auto or auto:1.1", quote(text)));
    }
  }

  SeAtten read_attention(Section& section, bool second, DescriptorSettings& settings) {
    settings.attention_layers = section.count({"attn_layer"}, {0, model_limits::layers}, 2);
    // The sizes of a part that is switched off may be 0.
    const bool attends = settings.attention_layers > 0;
    const double least = attends ? 1e-30 : 0;
    settings.attention_width = section.count({"attn"}, {attends ? 1.0 : 0.0, widths.most}, 128);
    settings.trainable_norm = section.flag({"trainable_ln"}, true);
    settings.type_width =
        section.count({"tebd_dim"}, {model_.type_embedding ? 0.0 : 1.0, widths.most}, 8);
    bool strip = second;
    settings.smooth = second;
    if (!second) {
      strip = section.choice({"tebd_input_mode"}, {"concat", "strip"}, "concat") == "strip";
      if (section.has({"stripped_type_embedding"}))
        strip = section.flag({"stripped_type_embedding"}, strip);
      settings.smooth = section.flag({"smooth_type_embedding", "smooth_type_embdding"}, false);
    }
    settings.type_mode = strip ? TypeMode::strip : TypeMode::concat;
    model_.electrons |= section.flag({"use_econf_tebd"}, false);
    section.ignore({"use_tebd_bias"});
    section.only("lmax", 1);
    const double spread = static_cast<double>(settings.attention_width) *
                          section.number({"scaling_factor"}, {least, 1e12}, 1.0);
    return {.appends_type = section.flag({"concat_output_tebd"}, true),
            .score_scale = section.has({"temperature"}) ? section.number({"temperature"}, {0, 1e6})
                                                        : 1 / std::sqrt(spread > 0 ? spread : 1),
            .smooth = settings.smooth,
            .normalize = section.flag({"normalize"}, true),
            .angular = section.flag({"attn_dotr"}, true),
            .mask_diagonal = section.flag({"attn_mask"}, false),
            .norm_epsilon = std::max(section.number_or({"ln_eps"}, {least, 1}, 1e-5), 1e-30)};
  }

  void read_dpa4c(Section& section, DescriptorSettings& settings) {
    constexpr double most = Dpa4c::most_functions;
    const Dpa4c family{
        .channels = section.count({"channels"}, {8, 128}, 32),
        .lmax = section.count({"lmax"}, {2, 4}, 2),
        .basis_size = section.count({"n_radial"}, {1, most}, 16),
        .modes = section.count({"radial_modes"}, {0, most}, 0),
        .gaussian = section.choice({"basis_type"}, {"bessel", "gaussian"}, "bessel") == "gaussian"};
    with_context(section.path(), [&] { family.validate_sizes(); });
    settings.family = family;
    settings.sel = {model_limits::sel};
    settings.net.seed = read_seed(section);
    settings.trainable = section.flag({"trainable"}, true);
    settings.excluded = read_pairs(section, "exclude_types");
    read_precision(section, "float32");
    section.only("add_chg_spin_ebd", false);
    section.ignore({"use_amp", "default_chg_spin"});
    section.finish();
  }

  void read_descriptor(Section& section) {
    DescriptorSettings& settings = model_.descriptors.emplace_back();
    settings.path = section.path();
    const std::string type =
        section.choice({"type"}, {"se_e2_a", "se_e2_r", "se_e3", "se_atten", "se_atten_v2", "se_a",
                                  "se_r", "se_t", "se_at", "se_a_3be", "dpa1", "dpa4c"});
    settings.rcut = section.number({"rcut"}, {0.1, model_limits::rcut}, 6.0);
    if (type == Dpa4c::name) return read_dpa4c(section, settings);
    settings.rcut_smth = section.number({"rcut_smth"}, {0, model_limits::rcut}, 0.5);
    if (settings.rcut_smth > settings.rcut) section.refuse("rcut_smth", "must not be above rcut");
    read_sel(section, settings);
    settings.net = read_net(section, {10, 20, 40}, false);
    if (settings.net.neuron.empty()) section.refuse("neuron", "is empty");
    settings.trainable = section.flag({"trainable"}, true);
    settings.excluded = read_pairs(section, "exclude_types");
    settings.protection = section.number({"env_protection"}, {0, 100}, 0.0);
    settings.zero_mean = section.flag({"set_davg_zero"}, type == "se_atten" || type == "dpa1");
    const auto axes = [&] {
      const auto channels = static_cast<double>(settings.net.neuron.back());
      return section.count({"axis_neuron", "n_axis_neuron"}, {1, channels}, 4);
    };
    if (type == "se_e2_a" || type == "se_a") {
      settings.family = SeA{axes()};
    } else if (type == "se_e2_r" || type == "se_r") {
      settings.family = SeR{};
    } else if (type.starts_with("se_atten") || type == "dpa1") {
      SeAtten family = read_attention(section, type == "se_atten_v2", settings);
      family.axis_neuron = axes();
      settings.family = std::move(family);
    } else {
      settings.family = SeT{};
    }
    if (!std::holds_alternative<SeT>(*settings.family))
      settings.one_side = section.flag({"type_one_side"}, false);
    section.finish();
  }

  void read_descriptors(Section section) {
    if (!section.has({"type"})) {
      if (section.has({"rcut"}) || section.has({"sel"}) || section.has({"neuron"}))
        section.value({"type"});
      model_.descriptors.push_back(
          {.path = section.path(), .trainable = section.flag({"trainable"}, true)});
      read_precision(section);
      return section.finish();
    }
    if (section.text({"type"}) != "hybrid") return read_descriptor(section);
    std::vector<Section> parts = section.sections({"list"});
    if (parts.empty() || parts.size() > model_limits::blocks)
      section.refuse("list", fmt::format("must hold 1 to {} descriptors", model_limits::blocks));
    for (Section& part : parts) read_descriptor(part);
    section.finish();
  }

  // Layers with one name share their weights. With one task, a name that is used once does nothing.
  static void read_layer_names(Section& section) {
    if (!section.has({"layer_name"})) return;
    std::set<std::string> names;
    for (const Json& name : section.to_list("layer_name", section.value({"layer_name"}))) {
      if (!name.is_null() && !names.insert(formats::to_key(name)).second)
        section.refuse("layer_name", "has a name twice, and shared layers are not supported");
    }
  }

  void read_atom_energies(Section& section) {
    for (const Json& item :
         section.to_list("atom_ener", section.value({"atom_ener"}, Json::array()))) {
      std::optional<double>& energy = model_.fitting.atom_ener.emplace_back();
      if (!item.is_null()) energy = section.to_number("atom_ener", item, {-1e9, 1e9});
    }
  }

  void read_fitting(Section section) {
    FittingSettings& fitting = model_.fitting;
    read_output(section, fitting);
    fitting.net = read_net(section, {120, 120, 120}, true);
    const Json& trainable = section.value({"trainable"}, true);
    for (const Json& item : trainable.is_array() ? trainable : Json::array({trainable})) {
      if (!item.is_boolean()) section.refuse("trainable", "must be true, false or a list of those");
      fitting.trainable.push_back(item.get<bool>());
    }
    fitting.fparam = section.count({"numb_fparam"}, {0, model_limits::width}, 0);
    fitting.aparam = section.count({"numb_aparam"}, {0, model_limits::width}, 0);
    if (fitting.kind == Head::Kind::energy) read_atom_energies(section);
    // As in NumPy, a negative one stands for the machine's precision.
    if (section.has({"rcond"})) fitting.rcond = std::max(section.number({"rcond"}, {-1e9, 1}), 0.0);
    if (section.has({"default_fparam"})) {
      fitting.default_fparam = section.numbers({"default_fparam"}, {-1e30, 1e30});
      if (fitting.default_fparam.size() != fitting.fparam)
        section.refuse("default_fparam", "must have numb_fparam values");
    }
    read_layer_names(section);
    fitting.has_cases = section.count({"dim_case_embd"}, {0, model_limits::width}, 0) > 0;
    if (fitting.aparam > 0) section.only("use_aparam_as_mask", false);
    section.ignore({"use_aparam_as_mask"});
    section.only("tot_ener_zero", false);
    section.finish();
  }

  // Its net has one input for each type, so it is no more than a table, which is what trains.
  void read_type_embedding(Section section) {
    const NetSettings net = read_net(section, Json::array({8}), false);
    if (net.neuron.empty()) section.refuse("neuron", "is empty");
    model_.type_embedding = {net.neuron.back(), section.flag({"trainable"}, true), net.seed};
    model_.electrons |= section.flag({"use_econf_tebd"}, false);
    section.ignore({"use_tebd_bias"});
    section.finish();
  }

  void read_preset_bias(Section section) {
    for (const Json& item : section.to_list("energy", section.value({"energy"}))) {
      std::optional<double>& bias = model_.preset_bias.emplace_back();
      const Json& value = item.is_array() && item.size() == 1 ? item[0] : item;
      if (!value.is_null()) bias = section.to_number("energy", value, {-1e9, 1e9});
    }
    if (model_.preset_bias.size() != model_.type_map.size())
      section.refuse("energy", "must have one entry for each element of type_map");
    section.finish();
  }

  void read_short_range(Section& section) {
    if (!section.has({"use_srtab"}))
      return section.ignore({"smin_alpha", "sw_rmin", "sw_rmax", "srtab_add_bias"});
    model_.short_range = {.file = section.text({"use_srtab"}),
                          .alpha = section.number({"smin_alpha"}, {1e-6, 100}, 0.1),
                          .inner = section.number({"sw_rmin"}, {0, model_limits::rcut}),
                          .outer = section.number({"sw_rmax"}, {0, model_limits::rcut}),
                          .add_bias = section.flag({"srtab_add_bias"}, true)};
    if (model_.short_range->inner >= model_.short_range->outer)
      section.refuse("sw_rmin", "must be below sw_rmax");
  }

  ModelSettings model_;
};

}  // namespace

std::optional<std::uint64_t> read_seed(Section& section) {
  if (!section.has({"seed"})) return std::nullopt;
  return section.count({"seed"}, {0, 0x1p63});
}

ModelSettings read_model(Section section) { return ModelReader().read(section); }

}  // namespace dpsinter::train
