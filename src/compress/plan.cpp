#include "compress/plan.h"

#include <algorithm>
#include <map>

#include "compress/algorithms/cast.h"
#include "compress/algorithms/configured.h"
#include "compress/algorithms/tabulate.h"
#include "core/file.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "program/slots.h"

namespace dpsinter {
namespace {

constexpr std::size_t max_algorithms = 64;

const std::map<std::string, std::unique_ptr<Configured> (*)(Section&)>& makers() {
  static const std::map<std::string, std::unique_ptr<Configured> (*)(Section&)> all = {
      {"distil", make_distil},
      {"half", make_half},
      {"low_rank", make_low_rank},
      {"prune", make_prune},
      {"quantize", make_quantize},
      {"quantize_aware", make_quantize_aware},
      {"radial_rank", make_radial_rank},
      {"refit_bias", make_refit_bias},
      {"separate_nets", make_separate_nets}};
  return all;
}

std::vector<std::string> algorithm_names() {
  std::vector<std::string> names = {"cast", "guard", "tabulate"};
  for (const auto& entry : makers()) names.push_back(entry.first);
  return names;
}

DType read_precision(Section& config) {
  return config.choice({"precision"}, {"float32", "float64"}, "float32") == "float32"
             ? DType::float32
             : DType::float64;
}

std::unique_ptr<Algorithm> read_tabulate(Section& config) {
  TableOptions options{.precision = read_precision(config)};
  options.extrapolate = config.number({"extrapolate"}, {1, 1000}, options.extrapolate);
  options.step = config.number({"step"}, {0, 1000}, 0.0);
  if (config.has({"order"})) options.order = config.count({"order"}, {4, 16});
  if (options.order % 4 != 0) config.refuse("order", "must be 4, 8, 12 or 16");
  if (config.has({"tolerance"})) options.tolerance = config.number({"tolerance"}, {1e-14, 1});
  return make_tabulate(options);
}

// The guard is no Algorithm, since it needs the original and has to come after all the others.
void read_algorithm(const train::Json& entry, const std::string& path, const Recipe& custom,
                    Plan& plan) {
  const train::Json given = entry.is_string() ? train::Json{{"name", entry}} : entry;
  train::Json resolved;
  Section config(given, resolved, path);
  if (!custom.empty() && config.text({"name"}) == "custom") {
    const std::size_t index = config.count({"index"}, {0, static_cast<double>(custom.size() - 1)});
    return plan.recipe.push_back(custom.at(index));
  }
  const std::string name = config.choice({"name"}, algorithm_names());
  std::unique_ptr<Algorithm> algorithm;
  if (name == "guard") {
    plan.guard_reach = config.number({"reach"}, {0.1, 10}, 1.0);
  } else if (name == "cast") {
    algorithm = make_cast(read_precision(config));
  } else if (name == "tabulate") {
    algorithm = read_tabulate(config);
  } else {
    std::unique_ptr<Configured> configured = makers().at(name)(config);
    train::Json own = resolved;
    own.erase("name");
    configured->recorded = {name, formats::to_text(own)};
    algorithm = std::move(configured);
  }
  config.finish();
  if (algorithm) plan.recipe.push_back(std::move(algorithm));
}

void read_schedule(Section section, Plan& plan) {
  Schedule schedule;
  schedule.steps = section.count({"steps", "numb_steps"}, {1, 1e12}, schedule.steps);
  schedule.start_lr = section.number({"start_lr"}, {1e-30, 1e3}, schedule.start_lr);
  schedule.stop_lr = section.number({"stop_lr"}, {0, schedule.start_lr}, schedule.start_lr / 1000);
  schedule.seed = section.count({"seed"}, {0, 1e18}, schedule.seed);
  plan.own_labels = section.choice({"labels"}, {"teacher", "data"}, "teacher") == "data";
  plan.schedule = schedule;
  section.finish();
}

// A guard blends the result with the input, which is sound only if the one imitates the other.
void require_guardable(const Plan& plan) {
  if (plan.own_labels) fail("guard needs the input's own labels, so leave out training.labels");
  for (const auto& algorithm : plan.recipe) {
    const Step step = algorithm->step();
    if (step.algorithm != "distil") continue;
    for (const char* key : {"teacher", "student"}) {
      if (train::parse_input(step.config, false).contains(key))
        fail("guard needs a model that is reduced from the input, so distil cannot have a {}", key);
    }
  }
}

}  // namespace

bool Plan::trains() const {
  return schedule || std::ranges::any_of(recipe, [](const auto& one) { return one->trains(); });
}

Plan parse_plan(std::string_view text, bool yaml, const Recipe& custom) {
  train::Json given = train::parse_input(text, yaml);
  if (given.is_array()) given = train::Json{{"algorithms", given}};
  train::Json resolved;
  Section top(given, resolved, "");
  Plan plan{formats::to_text(given)};
  const auto& entries = top.to_list("algorithms", top.value({"algorithms"}));
  if (entries.size() > max_algorithms)
    fail("its {} algorithms are past the limit of {}", entries.size(), max_algorithms);
  for (std::size_t i = 0; i < entries.size(); ++i)
    read_algorithm(entries[i], fmt::format("algorithms[{}]", i), custom, plan);
  if (top.has({"training"})) read_schedule(top.section({"training"}), plan);
  const std::string target =
      top.choice({"target"}, {target_names.begin(), target_names.end()}, "native");
  plan.target = static_cast<Target>(std::ranges::find(target_names, target) - target_names.begin());
  const bool named = top.has({"export_path"});
  const std::string path = top.text({"export_path"}, "frozen_model_compressed.dps");
  const std::filesystem::path suffix = std::filesystem::path(path).extension();
  if (export_format(path) == ExportFormat::dps && !suffix.empty() && suffix != ".dps")
    top.refuse("export_path", "must end in .dps, .onnx or .mindir");
  if (top.flag({"export"}, named)) plan.export_path = path;
  if (top.has({"export_max_atoms"})) {
    plan.export_max_atoms = top.count({"export_max_atoms"}, {1, program::atom_limit});
    if (export_format(path) == ExportFormat::dps)
      top.refuse("export_max_atoms", "needs an export_path that ends in .onnx or .mindir");
  }
  top.finish();
  if (plan.guard_reach) require_guardable(plan);
  return plan;
}

std::string recorded_plan(const Model& model, std::size_t first) {
  const std::vector<std::string> names = algorithm_names();
  train::Json plan = {{"algorithms", train::Json::array()}};
  for (const Step& step : std::span(model.history).subspan(std::min(first, model.history.size()))) {
    train::Json config = train::parse_input(step.config, false);
    if (!config.is_object()) fail("its history has a step with no configuration");
    if (step.algorithm == "retrain") {
      plan["training"] = config;
    } else if (std::ranges::count(names, step.algorithm) > 0) {
      config["name"] = step.algorithm;
      plan["algorithms"].push_back(config);
    } else if (step.algorithm == "mix_precision") {
      plan["target"] = "ascend";
    } else if (step.algorithm.starts_with("python:")) {
      plan["algorithms"].push_back(step.algorithm);  // Which cannot be replayed.
    }
  }
  return formats::to_text(plan);
}

Plan read_plan(const std::filesystem::path& path) {
  const bool replay = looks_like_dps(read_file_start(path, 256));
  const Model model = replay ? load_model(path) : Model();
  const std::string text = replay ? "" : read_file(path, train::max_input_bytes);
  return with_context(path.string(), [&] {
    return replay ? parse_plan(recorded_plan(model), false)
                  : parse_plan(text, train::named_as_yaml(path));
  });
}

}  // namespace dpsinter
