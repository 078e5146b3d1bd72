#include <algorithm>

#include "compress/algorithms/keep_elements.h"
#include "compress/search/evidence.h"
#include "compress/search/presentation.h"
#include "core/error.h"
#include "core/log.h"
#include "formats/json.h"
#include "formats/model_paths.h"
#include "measure/matching.h"
#include "measure/probes.h"
#include "model/validate.h"

namespace dpsinter::search {
namespace {

// What a model records of the search that made it.
struct RecordedSearch {
  std::int64_t fingerprint;
  double temperature;
};

// Fills in the parts of the budget that were not given.
std::optional<RecordedSearch> recall_search(const Model& compressed, CheckOptions& options) {
  const auto step = std::find_if(compressed.history.rbegin(), compressed.history.rend(),
                                 [](const Step& one) { return one.algorithm == "search"; });
  if (step == compressed.history.rend()) return std::nullopt;
  return formats::with_json_errors("its search", [&] {
    const formats::Json config = formats::parse_json(step->config);
    const auto recall = [&](std::optional<double>& value, const char* key) {
      if (!value && config.contains(key)) value = config[key].get<double>();
    };
    if (!options.max_force_error) recall(options.max_energy_error, "max_energy_error");
    recall(options.max_force_error, "max_force_error");
    recall(options.max_stress_error, "max_stress_error");
    return RecordedSearch{config.at("fingerprint").get<std::int64_t>(),
                          config.at("temperature").get<double>()};
  });
}

// The original, with the compressed model's elements in their order.
Model matched(Model original, const Model& compressed) {
  if (original.type_map.empty() && original.ntypes == compressed.ntypes)
    return with_names(std::move(original), compressed.type_map);
  if (compressed.type_map.empty() && original.ntypes == compressed.ntypes) return original;
  if (original.type_map.empty() || compressed.type_map.empty())
    fail("it has {} types, and the other model {}; add --name-types", original.ntypes,
         compressed.ntypes);
  return apply_recipe({make_keep_elements(compressed.type_map)}, std::move(original), {});
}

}  // namespace

Verdict verify_files(const CompressOptions& given, const CheckOptions& checks) {
  CompressOptions files = given;
  CheckOptions options = checks;
  const std::string input = find_model(files.input);
  const std::string output = find_model(files.output);
  const auto compressed = std::make_shared<const Model>(load_model(output));
  Model loaded = load_model(input);
  const auto original = std::make_shared<const Model>(with_context(
      input, [&] { return matched(with_names(std::move(loaded), files.names), *compressed); }));
  const auto recalled = with_context(output, [&] { return recall_search(*compressed, options); });
  if (recalled && files.data.empty())
    fail(
        "{}: a search made it for certain frames; give them, or others, with --data or --structure",
        output);
  const Budget budget = budget_of(options);

  Systems systems = read_systems_for(*original, files.data);
  const bool repeats_search = recalled && recalled->fingerprint == fingerprint(systems);
  if (repeats_search && !files.temperature) files.temperature = recalled->temperature;
  ReportFile report(options.report, names_of({input, output}, systems));
  std::string origin = "every frame that was given";
  if (systems.empty()) {
    systems = {make_probes(*quiet_evaluator(original, {.threads = files.threads}))};
    origin = "probe structures made for the purpose, since no --data is given";
    files.temperature = files.temperature.value_or(300);
  }
  const Sampling sampling = sampling_with(original, systems, files.temperature, files.threads);
  const double temperature = sampling.temperature;
  Systems checked = systems;
  Systems seen = systems;
  if (repeats_search || files.structures) {
    const FrameSets frames = divide(systems, files.structures, sampling);
    checked = frames_to_check(systems, frames);
    if (frames.sampled) seen.insert(seen.end(), frames.learning.begin(), frames.learning.end());
    origin = origin_of(frames, temperature);
  }
  Findings findings = {{"input", input}, {"output", output}};
  const Verifier verifier(original, checked, seen, budget, temperature, files.threads);
  std::string obstacle = verifier.drift().obstacle();
  if (const std::string idle = why_frames_are_idle(verifier, budget); !idle.empty()) {
    if (verifier.errors().rms_force() < still_force) {
      obstacle = idle;
    } else {
      log_warning("{}", idle);
    }
  }
  findings.update(verifier.verify(compressed, /*stop_early=*/false));
  findings["checked_on"] = origin;
  const auto plain = std::make_shared<const Model>(
      plainly_compressed(*original, {.precision = DType::float32}, inputs_of(files).threads));
  findings["speed"] = measure_speed(original, plain, compressed, checked);
  findings["systems"] = names_of({}, systems);
  findings["recipe"] = recipe_between(*original, *compressed);
  return report.finish(
      findings, passed(findings) ? obstacle : output + " fails on " + failed_checks(findings));
}

}  // namespace dpsinter::search
