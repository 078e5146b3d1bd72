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

// Fills in what was not given from the model's search. Returns the fingerprint of the frames if
// they come from there.
std::optional<std::int64_t> recall_search(const Model& compressed, CompressOptions& files,
                                          CheckOptions& options) {
  const auto step = std::find_if(compressed.history.rbegin(), compressed.history.rend(),
                                 [](const Step& one) { return one.algorithm == "search"; });
  if (step == compressed.history.rend()) return std::nullopt;
  return formats::with_json_errors("its search", [&]() -> std::optional<std::int64_t> {
    const formats::Json config = formats::parse_json(step->config);
    const auto recall = [&](std::optional<double>& value, const char* key) {
      if (!value && config.contains(key)) value = config[key].get<double>();
    };
    if (!options.max_force_error) recall(options.max_energy_error, "max_energy_error");
    recall(options.max_force_error, "max_force_error");
    recall(options.max_stress_error, "max_stress_error");
    if (!files.data.empty()) return std::nullopt;
    recall(files.temperature, "temperature");
    config.at("data").get_to(files.data);
    files.structures = config.at("structures");
    for (const std::string& name : files.data) {
      if (std::error_code unknown;
          !std::filesystem::exists(name.substr(0, name.find('#')), unknown))
        fail("its frames were at {}; give frames with --data or --structure", quote(name));
    }
    return config.at("fingerprint").get<std::int64_t>();
  });
}

// The original, with the compressed model's elements in their order.
Model matched(Model original, const Model& compressed) {
  if (original.type_map.empty() && original.ntypes() == compressed.ntypes())
    return with_names(std::move(original), compressed.type_map);
  if (compressed.type_map.empty() && original.ntypes() == compressed.ntypes()) return original;
  if (original.type_map.empty() || compressed.type_map.empty())
    fail("it has {} types, and the other model {}; add --name-types", original.ntypes(),
         compressed.ntypes());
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
  const auto recalled =
      with_context(output, [&] { return recall_search(*compressed, files, options); });
  const Budget budget = budget_of(options);

  Systems systems = read_systems_for(*original, files.data);
  if (recalled && *recalled != fingerprint(systems))
    fail("{}: these are not the frames of the search; give frames with --data or --structure",
         files.data.at(0));
  ReportFile report(options.report, names_of({input, output}, systems));
  std::string origin = "the frames of the data";
  if (systems.empty()) {
    systems = {make_probes(*quiet_evaluator(original, {.threads = files.threads}))};
    origin = "probe structures made for the purpose, since no --data is given";
    files.temperature = files.temperature.value_or(300);
  }
  const Explorer explorer(original, systems, files.temperature, files.threads);
  const double temperature = explorer.sampling.temperature;
  Systems held_out = systems;
  Systems seen = systems;
  if (recalled || files.structures) {
    const FrameSets frames = divide(systems, files.structures, explorer.sampling);
    held_out = frames.held_out;
    if (frames.sampled) seen.insert(seen.end(), frames.learning.begin(), frames.learning.end());
    origin = origin_of(frames, temperature);
  }
  Findings findings = {{"input", input}, {"output", output}};
  const Verifier verifier(original, held_out, seen, budget, temperature, files.threads);
  if (const std::string idle = why_frames_are_idle(verifier, budget); !idle.empty())
    log_warning("{}", idle);
  findings.update(verifier.verify(compressed, /*stop_early=*/false));
  findings["checked_on"] = origin;
  describe_run(findings, original, compressed, held_out, systems);
  return report.finish(findings, passed(findings)
                                     ? verifier.drift().obstacle()
                                     : output + " fails on " + failed_checks(findings));
}

}  // namespace dpsinter::search
