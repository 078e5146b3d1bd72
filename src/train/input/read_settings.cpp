#include <cmath>

#include "core/file.h"
#include "core/log.h"
#include "train/input/older_input.h"
#include "train/input/read_learning.h"
#include "train/input/read_model.h"
#include "train/input/read_output.h"
#include "train/input/split_tasks.h"
#include "train/select_data.h"

namespace dpsinter::train {
namespace {

constexpr Section::Range step_counts = {0, 1e15};
constexpr Section::Range any_number = {-1e300, 1e300};
constexpr Section::Range positive_rates = {1e-30, 1e30};
constexpr Section::Range frame_counts = {1, 1e7};

void read_batch_size(Section& section, DataSettings& data) {
  using enum DataSettings::Rule;
  const Json& size = section.value({"batch_size"}, "auto");
  if (!size.is_string()) {
    data.batch = size.is_array() ? section.counts({"batch_size"}, frame_counts)
                                 : std::vector{section.count({"batch_size"}, frame_counts)};
    return;
  }
  const std::string text = size == "auto" ? "auto:32" : size.get<std::string>();
  const std::size_t colon = text.find(':');
  const std::map<std::string, DataSettings::Rule> rules = {
      {"auto", at_least}, {"max", at_most}, {"filter", filter}, {"mix", at_most}, {"mixed", mixed}};
  const auto rule = rules.find(text.substr(0, colon));
  const std::int64_t number = to_integer(text.substr(colon + 1)).value_or(0);
  if (rule == rules.end() || number < 1 || static_cast<double>(number) > frame_counts.most) {
    section.refuse("batch_size",
                   fmt::format("is {}, expected a number, a list, auto, auto:N, max:N, filter:N, "
                               "mix:N or mixed:N",
                               quote(text)));
  }
  data.rule = rule->second;
  data.batch = {static_cast<std::size_t>(number)};
}

std::vector<std::string> read_system_paths(Section& section) {
  std::vector<std::string> paths;
  const Json& systems = section.value({"systems"});
  for (const Json& item : systems.is_array() ? systems : Json::array({systems})) {
    if (!item.is_string()) section.refuse("systems", "must be a path or a list of paths");
    paths.push_back(item);
  }
  if (paths.empty()) section.refuse("systems", "is empty");
  return paths;
}

std::vector<std::string> read_patterns(Section& section) {
  const std::string key = "rglob_patterns";
  std::vector<std::string> patterns;
  if (!section.has({key})) return patterns;
  for (const Json& item : section.to_list(key, section.value({key}))) {
    if (!item.is_string()) section.refuse(key, "must be a list of patterns");
    patterns.push_back(item);
  }
  if (patterns.empty()) section.refuse(key, "is empty");
  return patterns;
}

DataSettings read_data(Section& section) {
  DataSettings data{.path = section.path(), .systems = read_system_paths(section)};
  read_batch_size(section, data);
  data.auto_prob = section.text({"auto_prob", "auto_prob_style"}, "prob_sys_size");
  if (const Section::Key key = {"sys_probs", "sys_weights"}; section.has(key)) {
    for (const Json& item : section.to_list(key[0], section.value(key)))
      data.sys_probs.push_back(section.to_number(key[0], item, {-1e9, 1}));
  }
  data.patterns = read_patterns(section);
  section.ignore({"set_prefix"});
  return data;
}

void read_data_sets(Section& training, Settings& settings) {
  training.value({"training_data"});
  Section data = training.section({"training_data"});
  settings.training = read_data(data);
  settings.training.least_distance = data.number({"min_pair_dist"}, {-1e300, 100}, 0.0);
  data.finish();
  if (!training.has({"validation_data"})) return;
  Section section = training.section({"validation_data"});
  settings.validation = read_data(section);
  settings.validation_batches =
      section.count({"numb_btch", "numb_batch"}, {0, frame_counts.most}, 1);
  if (settings.validation_batches == 0) settings.validation.reset();
  section.only("min_pair_dist", 0);
  section.finish();
}

void read_length(Section& section, Settings& settings) {
  const Section::Key steps = {"numb_steps", "stop_batch", "num_step", "num_steps", "numb_step"};
  const Section::Key epochs = {"numb_epoch", "num_epochs", "num_epoch", "numb_epochs"};
  if (!section.has(epochs)) {
    settings.steps = section.count(steps, step_counts);
    return;
  }
  if (section.has(steps)) section.refuse("numb_epoch", "cannot go with numb_steps");
  settings.epochs = section.number(epochs, {1e-15, step_counts.most});
}

void read_checkpoints(Section& section, Settings& settings) {
  settings.checkpoint = section.text({"save_ckpt"}, "model.ckpt");
  if (!settings.checkpoint.has_filename()) section.refuse("save_ckpt", "must not be a folder");
  settings.save_every = section.count({"save_freq"}, step_counts, 1000);
  // A negative number keeps them all, as 0 does.
  if (section.number_or({"max_ckpt_keep"}, any_number, 0) >= 0)
    settings.checkpoints_kept = section.count({"max_ckpt_keep"}, step_counts, 5);
  if (section.has({"ckpt_keep_ratio"}))
    settings.share_kept = section.number({"ckpt_keep_ratio"}, {0, 1});
  if (section.has({"save_dir"}) && section.value({"save_dir"}) != Json(""))
    log_warning("training.save_dir has no effect here; checkpoints go where save_ckpt says");
}

// None of these keys bears on the model that a run gives.
void pass_over_reporting(Section& section) {
  for (const char* key : {"profiling", "enable_profiler", "tensorboard", "disp_avg"}) {
    if (section.has({key}) && section.flag({key}, false))
      log_warning("training.{} has no effect here", key);
  }
  if (section.has({"acc_freq"}) && section.value({"acc_freq"}) != 1)
    log_warning("training.acc_freq has no effect here, as in DeePMD-kit's --tf and --pt");
  section.ignore({"time_training", "profiling_file", "tensorboard_log_dir", "tensorboard_freq",
                  "stat_file", "stat_file_mode", "zero_stage", "neighbor_graph_method",
                  "enable_compile", "enable_tf32", "numb_test", "load_ckpt", "set_prefix"});
}

void read_average(Section& section, Settings& settings) {
  if (!section.flag({"enable_ema"}, false)) return section.ignore({"ema_decay", "ema_ckpt_keep"});
  settings.average_decay = section.number({"ema_decay"}, {0, 1 - 1e-12}, 0.999);
  if (section.has({"ema_ckpt_keep"}))
    settings.averages_kept = section.count({"ema_ckpt_keep"}, {1, step_counts.most});
}

// It allows narrow types and does not ask for them, so either value means the same.
void read_mixed_precision(Section section) {
  section.choice({"output_prec"}, {"float32"}, "float32");
  section.choice({"compute_prec"}, {"float16", "bfloat16"}, "float16");
  section.finish();
}

void read_training(Section section, Settings& settings) {
  for (const char* key : {"data_dict", "model_prob", "num_epoch_dict"}) section.only(key);
  settings.mixed_precision = section.has({"mixed_precision"});
  if (settings.mixed_precision) read_mixed_precision(section.section({"mixed_precision"}));
  read_average(section, settings);
  read_data_sets(section, settings);
  read_length(section, settings);
  settings.seed = read_seed(section);
  settings.curve_file = section.text({"disp_file"}, "lcurve.out");
  settings.display_every = section.count({"disp_freq"}, step_counts, 1000);
  if (!section.flag({"disp_training"}, true)) settings.display_every = 0;
  read_checkpoints(section, settings);
  if (section.has({"change_bias_after_training"}))
    settings.refit_bias_at_end = section.flag({"change_bias_after_training"}, false);
  if (section.has({"gradient_max_norm"}))
    settings.max_gradient_norm = std::max(section.number({"gradient_max_norm"}, any_number), 0.0);
  pass_over_reporting(section);
  section.finish();
}

void read_validating(Section section) {
  // A start of 1 stands for the end of the run, which switches it off.
  const bool never = section.has({"full_val_start"}) && section.value({"full_val_start"}) == 1;
  const bool saves = !section.has({"save_best"}) || section.flag({"save_best"}, true);
  if (section.has({"full_validation"}) && section.flag({"full_validation"}, false) && !never) {
    if (saves) {
      section.refuse("full_validation",
                     "cannot choose a best checkpoint here; set it or save_best to false");
    }
    log_warning("validating.full_validation has no effect here; dpsinter test gives those errors");
  }
  section.ignore({"ema_full_validation", "validation_freq", "save_best_dir", "max_best_ckpt",
                  "validation_metric", "full_val_file", "compiled_infer", "tf32_infer",
                  "amp_infer"});
  section.finish();
}

RateSettings::FinalDecay read_final_decay(Section& section) {
  using enum RateSettings::FinalDecay::Shape;
  const std::string shape =
      section.choice({"decay_type"}, {"inverse_linear", "cosine", "linear"}, "inverse_linear");
  const std::map<std::string, RateSettings::FinalDecay::Shape> shapes = {
      {"inverse_linear", inverse_linear}, {"cosine", cosine}, {"linear", linear}};
  return {shapes.at(shape), section.number({"decay_phase_ratio"}, {1e-15, 1}, 0.1)};
}

RateSettings read_rate(Section section, Backend backend) {
  const std::string type = section.choice({"type"}, {"exp", "cosine", "wsd"}, "exp");
  RateSettings rate{.start = section.number({"start_lr"}, positive_rates, 1e-3),
                    .cosine = type == "cosine"};
  for (const auto& [first, second] :
       {std::pair("stop_lr", "stop_lr_ratio"), std::pair("warmup_steps", "warmup_ratio")}) {
    if (section.has({second}) && section.has({first}) && section.value({first}) != 0)
      section.refuse(second, fmt::format("cannot go with {}", first));
  }
  const Section::Range stops = {type == "wsd" ? positive_rates.least : 0, positive_rates.most};
  rate.stop = section.has({"stop_lr_ratio"}) ? rate.start * section.number({"stop_lr_ratio"}, stops)
                                             : section.number_or({"stop_lr"}, stops, 5e-8);
  if (section.has({"warmup_ratio"})) rate.warmup_share = section.number({"warmup_ratio"}, {0, 1});
  rate.warmup_steps = section.count({"warmup_steps"}, step_counts, 0);
  rate.warmup_factor = section.number({"warmup_start_factor"}, {0, positive_rates.most}, 0.0);
  // DeePMD-kit's PyTorch back end never scales the rate.
  const std::string scale = section.choice({"scale_by_worker"}, {"linear", "sqrt", "none"},
                                           backend == Backend::pytorch ? "none" : "linear");
  rate.rank_power = scale == "linear" ? 1 : scale == "sqrt" ? 0.5 : 0;
  if (type == "wsd") rate.final_decay = read_final_decay(section);
  if (type == "exp") {
    rate.decay_steps = section.count({"decay_steps"}, {1, step_counts.most}, 5000);
    if (section.has({"decay_rate"})) rate.decay_rate = section.number({"decay_rate"}, {0, 1});
    rate.smooth = section.flag({"smooth"}, false);
  }
  section.finish();
  return rate;
}

Settings read_task(const Json& given, Backend backend) {
  Json resolved;
  Section top(given, resolved, "");
  Settings settings{.backend = backend};
  top.ignore({"model", "training", "learning_rate", "loss", "optimizer"});
  if (top.has({"loss_dict"})) top.refuse("loss_dict", "goes only with model.model_dict");
  top.only("learning_rate_dict");
  if (top.has({"validating"})) read_validating(top.section({"validating"}));
  if (top.has({"nvnmd"}) && top.section({"nvnmd"}).flag({"enable"}, false))
    top.refuse("nvnmd", "is not supported");
  top.finish();
  top.value({"training"});
  settings.model = read_model(top.section({"model"}));
  read_training(top.section({"training"}), settings);
  settings.rate = read_rate(top.section({"learning_rate"}), backend);
  if (!settings.epochs) set_steps(settings, static_cast<double>(settings.steps));
  const FittingSettings& fitting = settings.model.fitting;
  settings.loss = fitting.kind == Head::Kind::energy
                      ? read_loss(top.section({"loss"}))
                      : read_value_loss(top.section({"loss"}), fitting, backend);
  settings.optimizer = read_optimizer(top.section({"optimizer"}));
  settings.resolved = formats::to_text(resolved);
  return settings;
}

Json recorded_model(const Model& model) {
  try {
    Json section = formats::parse_json(model.training_script).at("model");
    if (section.at("type_map") == Json(model.type_map)) return section;
  } catch (const std::exception&) {
    // The script is only a hint, and many models have none.
  }
  return Json::object();
}

}  // namespace

void set_steps(Settings& settings, double steps) {
  if (steps > step_counts.most)
    fail("training.numb_epoch gives {:g} steps, past the limit of {:g}", steps, step_counts.most);
  settings.steps = static_cast<std::size_t>(steps);
  RateSettings& rate = settings.rate;
  if (rate.warmup_share) rate.warmup_steps = static_cast<std::size_t>(*rate.warmup_share * steps);
  if (rate.warmup_steps > 0 && rate.warmup_steps >= settings.steps) {
    fail("learning_rate.warmup_steps is {}, and must be below the {} steps of the run",
         rate.warmup_steps, settings.steps);
  }
  if (!settings.share_kept) return;
  const double saved =
      settings.save_every == 0 ? 1 : std::ceil(steps / static_cast<double>(settings.save_every));
  settings.checkpoints_kept =
      static_cast<std::size_t>(std::max(std::ceil(*settings.share_kept * saved), 1.0));
}

Settings parse_settings(std::string_view text, bool yaml, Backend backend) {
  const Json given = in_current_layout(parse_input(text, yaml));
  std::vector<Settings> tasks;
  for (const TaskInput& part : split_tasks(given)) {
    Settings& task = tasks.emplace_back(with_context(
        "the head " + quote(part.branch.name), [&] { return read_task(part.input, backend); }));
    task.branch = part.branch;
    task.task_weight = part.weight;
    task.descriptor_key = part.descriptor_key;
    task.fitting_key = part.fitting_key;
  }
  if (tasks.empty()) return read_task(given, backend);
  Settings settings = tasks[0];
  settings.tasks = std::move(tasks);
  settings.resolved = given.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  return settings;
}

Settings read_settings(const std::filesystem::path& path, Backend backend) {
  const std::string text = read_file(path, max_input_bytes);
  Settings settings = with_context(
      path.string(), [&] { return parse_settings(text, named_as_yaml(path), backend); });
  settings.file = path.string();
  for (Settings& task : settings.tasks) task.file = settings.file;
  return settings;
}

std::vector<std::string> read_training_systems(const std::filesystem::path& path) {
  const std::string text = read_file(path, max_input_bytes);
  return with_context(path.string(), [&] {
    const Json given = in_current_layout(parse_input(text, named_as_yaml(path)));
    Json resolved;
    Section data = Section(given, resolved, "").section({"training"}).section({"training_data"});
    const std::vector<std::string> patterns = read_patterns(data);
    std::vector<std::string> roots = read_system_paths(data);
    if (patterns.empty()) return roots;
    std::vector<std::string> names;
    for (const std::string& root : roots)
      std::ranges::copy(find_matching_systems(root, patterns), std::back_inserter(names));
    if (names.empty()) data.refuse("rglob_patterns", "matches no system");
    return names;
  });
}

std::string resolved_input(const Settings& settings, const Model& model, bool describes_model) {
  Json input = formats::parse_json(settings.resolved);
  if (!describes_model) input["model"] = recorded_model(model);
  input["model"]["type_map"] = model.type_map;
  for (std::size_t i = 0; i < model.blocks.size() && describes_model; ++i) {
    const Block& block = model.blocks[i];
    Json& descriptor = input["model"]["descriptor"];
    Json& part = descriptor.contains("list") ? descriptor["list"][i] : descriptor;
    if (!block.is_dpa4c()) part["sel"] = block.pooled() ? Json(block.sel[0]) : Json(block.sel);
  }
  return input.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace dpsinter::train
