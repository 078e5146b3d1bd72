#include "train/input/older_input.h"

#include <cmath>
#include <initializer_list>

namespace dpsinter::train {
namespace {

using KeyNames = std::initializer_list<const char*>;

// `place` is the JSON pointer of a section, which is made if it is absent.
void move_key(Json& input, Json& from, const std::string& key, const std::string& place,
              const std::string& new_key) {
  if (!from.contains(key)) return;
  Json& section = input[Json::json_pointer(place)];
  if (!section.is_null() && !section.is_object())
    fail("{} must hold keys and values", place.substr(1));
  if (section.contains(new_key) && section[new_key] != from[key])
    fail("{} is given twice, with different values; keep the one in {}", key, place.substr(1));
  section[new_key] = std::move(from[key]);
  from.erase(key);
}

void move_keys(Json& input, Json& from, KeyNames keys, const std::string& place) {
  for (const char* key : keys) move_key(input, from, key, place, key);
}

// Release 0.x had no sections. The result is an input of release 1.x.
Json with_sections(Json flat) {
  if (flat["use_smooth"] != true)
    fail("use_smooth is not true, and the loc_frame descriptor is not supported");
  const std::string descriptor = "/model/descriptor";
  const std::string fitting = "/model/fitting_net";
  Json input = {{"model", {{"descriptor", {{"type", "se_a"}}}}}, {"training", Json::object()}};
  if (flat.contains("seed")) {
    for (const std::string& place : {descriptor, fitting})
      input[Json::json_pointer(place)]["seed"] = flat["seed"];
  }
  if (flat.contains("rcut") && !flat.contains("rcut_smth")) flat["rcut_smth"] = flat["rcut"];
  if (flat.contains("fitting_resnet_dt")) flat.erase("resnet_dt");
  move_key(input, flat, "sel_a", descriptor, "sel");
  move_key(input, flat, "filter_neuron", descriptor, "neuron");
  move_key(input, flat, "filter_resnet_dt", descriptor, "resnet_dt");
  move_keys(input, flat, {"rcut", "rcut_smth", "axis_neuron", "n_axis_neuron"}, descriptor);
  move_key(input, flat, "fitting_neuron", fitting, "neuron");
  move_key(input, flat, "fitting_resnet_dt", fitting, "resnet_dt");
  move_keys(input, flat, {"n_neuron", "resnet_dt", "numb_fparam"}, fitting);
  move_keys(input, flat, {"type_map", "use_srtab", "smin_alpha", "sw_rmin", "sw_rmax"}, "/model");
  move_keys(input, flat, {"start_lr", "decay_steps", "decay_rate"}, "/learning_rate");
  move_keys(input, flat,
            {"start_pref_e", "limit_pref_e", "start_pref_f", "limit_pref_f", "start_pref_v",
             "limit_pref_v", "start_pref_ae", "limit_pref_ae"},
            "/loss");
  move_keys(input, flat,
            {"systems", "set_prefix", "batch_size", "stop_batch", "seed", "disp_file", "disp_freq",
             "numb_test", "save_freq", "save_ckpt", "load_ckpt", "disp_training", "time_training",
             "profiling", "profiling_file"},
            "/training");
  Json unused;
  Section rest(flat, unused, "");
  rest.ignore({"use_smooth", "sel_r", "axis_rule", "with_distrib", "restart"});
  rest.only("coord_norm", true);
  rest.only("type_fitting_net", false);
  rest.finish();
  return input;
}

// In release 1.x `decay_rate` alone decided where the rate ends, so it overrules `stop_lr`.
void replace_decay_rate(Json& rate, const Json& training) {
  const auto number = [](const Json& section, const char* key) {
    return section.contains(key) && section[key].is_number() ? section[key].get<double>() : NAN;
  };
  const double stairs = number(training, "stop_batch") / number(rate, "decay_steps");
  const double factor = number(rate, "decay_rate");
  const double stop = number(rate, "start_lr") * std::exp(std::log(factor) * stairs);
  if (!std::isfinite(stop) || factor > 1) return;
  rate["stop_lr"] = stop;
  rate.erase("decay_rate");
}

}  // namespace

Json in_current_layout(Json input) {
  if (input.contains("use_smooth") && !input.contains("model"))
    input = with_sections(std::move(input));
  if (!input.contains("training") || !input["training"].is_object()) return input;
  Json& training = input["training"];
  if (training.contains("systems") && !training.contains("training_data")) {
    move_keys(input, training,
              {"systems", "batch_size", "auto_prob", "auto_prob_style", "sys_probs", "sys_weights"},
              "/training/training_data");
    if (input.contains("learning_rate")) replace_decay_rate(input["learning_rate"], training);
  }
  move_keys(input, training, {"warmup_steps", "warmup_ratio", "warmup_start_factor"},
            "/learning_rate");
  move_key(input, training, "opt_type", "/optimizer", "type");
  move_keys(input, training,
            {"adam_beta1", "adam_beta2", "weight_decay", "momentum", "muon_momentum", "lr_adjust",
             "lr_adjust_coeff", "muon_2d_only", "min_2d_dim", "kf_blocksize", "kf_start_pref_e",
             "kf_limit_pref_e", "kf_start_pref_f", "kf_limit_pref_f"},
            "/optimizer");
  return input;
}

}  // namespace dpsinter::train
