#include "compress/search/search_file.h"

#include <algorithm>

#include "compress/algorithms/keep_elements.h"
#include "compress/plan.h"
#include "compress/search/presentation.h"
#include "compress/search/trials.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dps/dps.h"
#include "formats/json.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "measure/matching.h"
#include "measure/probes.h"

#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter::search {
namespace {

constexpr double default_training_seconds = 1200;
constexpr double default_verify_budget = 1e-3;

Budget budget_of(const CheckOptions& options) {
  const double force = options.max_force_error.value_or(default_verify_budget);
  const Budget budget{force, options.max_energy_error.value_or(force / 10),
                      options.max_stress_error};
  for (const double limit : {budget.force, budget.energy, budget.stress.value_or(1)}) {
    if (!(limit > 0 && std::isfinite(limit)))
      fail("an error budget is {}, expected above 0", limit);
  }
  return budget;
}

// Opened before the work, so that a name that cannot be written costs none.
class ReportFile {
 public:
  ReportFile(const std::string& path, const std::vector<std::string>& precious) {
    if (path.empty()) return;
    for (const std::string& name : precious) {
      if (std::filesystem::weakly_canonical(name) == std::filesystem::weakly_canonical(path))
        fail("{}: the report needs a name of its own", path);
      protect(name, path);
    }
    file_.emplace(path);
  }

  Verdict finish(Findings findings, std::string failure) {
    findings["passed"] = failure.empty();
    if (!failure.empty()) findings["failure"] = failure;
    if (file_) {
      file_->write(to_html(findings));
      file_->commit();
    }
    return {to_text(findings),
            findings.dump(1, ' ', false, Findings::error_handler_t::replace) + "\n",
            std::move(failure)};
  }

 private:
  std::optional<AtomicFile> file_;
};

std::vector<std::string> names_of(std::vector<std::string> files, const Systems& systems) {
  for (const System& system : systems) files.push_back(system.name);
  return files;
}

std::string origin_of(const FrameSets& frames, double temperature) {
  const std::string sampled =
      fmt::format("separate runs of the original's dynamics at {:g} and {:g} K, with strains of 2%",
                  temperature, 1.3 * temperature);
  const std::string split = "the last fifth of each system, or whole short systems";
  return (frames.split ? split : "") + (frames.split && frames.sampled ? ", and " : "") +
         (frames.sampled ? sampled : "");
}

void describe_run(Findings& findings, const std::shared_ptr<const Model>& original,
                  const std::shared_ptr<const Model>& compressed, const Systems& frames,
                  const Systems& given) {
  const Frame frame = timing_frame(frames);
  findings["speed"] = {
      {"atoms", frame.real_atoms()},
      {"instruction_set", quiet_evaluator(original, {})->info().instruction_set},
      {"original_precision", name_of(std::max(original->precision(), DType::float32))},
      {"original", 1e6 * seconds_per_atom(original, true, frame)}};
  findings["systems"] = names_of({}, given);
  if (!compressed) return;
  findings["speed"]["compressed"] = 1e6 * seconds_per_atom(compressed, true, frame);
  const bool continues = compressed->history.size() >= original->history.size();
  findings["recipe"] =
      Findings::parse(recorded_plan(*compressed, continues ? original->history.size() : 0));
}

Findings list_candidates(const Trials& trials) {
  Findings list = Findings::array();
  for (const Candidate& candidate : trials.candidates()) {
    list.push_back({{"summary", candidate.summary},
                    {"microseconds_per_atom", 1e6 * candidate.seconds},
                    {"force_error", candidate.force_error},
                    {"admissible", candidate.within(1) && (candidate.verdict.empty() ||
                                                           candidate.verdict == "passed")},
                    {"chosen", &candidate == trials.best()}});
  }
  return list;
}

std::string why_nothing_fits(const Trials& trials) {
  const Findings& findings = trials.findings();
  if (!findings.is_null())
    return "nothing fits: the closest model fails on " + failed_checks(findings);
  const Candidate& closest = *std::ranges::min_element(trials.candidates(), {}, &Candidate::share);
  return fmt::format(
      "nothing fits the budget: the best force error reached is {:.2e} eV/Å, and that model's "
      "errors take {:.3g} times the budget",
      closest.force_error, closest.share);
}

// What `verify` needs to repeat the check.
Step search_step(const Budget& budget, const CompressOptions& files, double temperature) {
  Findings config = {{"max_force_error", budget.force},
                     {"max_energy_error", budget.energy},
                     {"temperature", temperature},
                     {"data", files.data},
                     {"structures", files.structures}};
  if (budget.stress) config["max_stress_error"] = *budget.stress;
  return {"search", config.dump(-1, ' ', false, Findings::error_handler_t::replace)};
}

// Fills in what was not given from the model's search. Returns whether the frames come from there.
bool recall_search(const Model& compressed, CompressOptions& files, CheckOptions& options) {
  const auto step = std::find_if(compressed.history.rbegin(), compressed.history.rend(),
                                 [](const Step& one) { return one.algorithm == "search"; });
  if (step == compressed.history.rend()) return false;
  return formats::with_json_errors("its search", [&] {
    const formats::Json config = formats::parse_json(step->config);
    const auto recall = [&](std::optional<double>& value, const char* key) {
      if (!value && config.contains(key)) value = config[key].get<double>();
    };
    if (!options.max_force_error) recall(options.max_energy_error, "max_energy_error");
    recall(options.max_force_error, "max_force_error");
    recall(options.max_stress_error, "max_stress_error");
    if (!files.data.empty()) return false;
    recall(files.temperature, "temperature");
    config.at("data").get_to(files.data);
    files.structures = config.at("structures");
    for (const std::string& name : files.data) {
      if (std::error_code unknown;
          !std::filesystem::exists(name.substr(0, name.find('#')), unknown))
        fail("its frames were at {}; give frames with --data or --structure", quote(name));
    }
    return true;
  });
}

// The original, with the compressed model's elements in their order.
Model matched(Model original, const Model& compressed) {
  if (original.type_map.empty() && original.ntypes() == compressed.ntypes())
    return with_names(std::move(original), compressed.type_map);
  if (compressed.type_map.empty() && original.ntypes() == compressed.ntypes()) return original;
  if (original.type_map.empty() || compressed.type_map.empty())
    fail("it has {} types, and the other model {}", original.ntypes(), compressed.ntypes());
  return apply_recipe({make_keep_elements(compressed.type_map)}, std::move(original), {});
}

}  // namespace

bool wants_search(const CompressOptions& files, const SearchOptions& options) {
  const CheckOptions& checks = options.checks;
  if (checks.max_force_error) {
    if (files.plan || files.teacher)
      fail(
          "the search chooses its own recipe; to check another against a budget, use dpsinter "
          "verify");
    return true;
  }
  if (!checks.report.empty())
    fail("--report needs --max-force-error; for any other model, use dpsinter verify --report");
  if (checks.max_energy_error || checks.max_stress_error || options.retrain || options.time_limit)
    fail("the search's options need its budget, --max-force-error");
  if (!files.plan && (files.structures || files.temperature || files.teacher))
    fail("--structure, --temperature and a teacher need --max-force-error or --recipe");
  return false;
}

Verdict search_file(const CompressOptions& files, const SearchOptions& options) {
  const Stopwatch clock;
  const Budget budget = budget_of(options.checks);
  const double limit =
      options.time_limit.value_or(options.retrain ? default_training_seconds : HUGE_VAL);
  if (!(limit > 0)) fail("the time limit is {}, expected above 0", limit);
  if (files.data.empty()) fail("the search needs frames; give --data, or --structure");
  const Source source = open_source(files);
  protect(source.input, source.output);
  require_every_element(*source.model, source.systems);
  ReportFile report(options.checks.report, names_of({source.input, source.output}, source.systems));
  { const AtomicFile writable(source.output); }

  const Explorer explorer(source.model, source.systems, files.temperature, source.threads);
  const double temperature = explorer.sampling.temperature;
  const FrameSets frames = divide(source.systems, files.structures, explorer.sampling);
  Systems seen = frames.sampled ? frames.learning : Systems();
  seen.insert(seen.end(), source.systems.begin(), source.systems.end());
  const Verifier verifier(source.model, frames.held_out, seen, budget, temperature, source.threads);

  const auto keep = [&](Model model) {
    model.history.push_back(search_step(budget, files, temperature));
    write_file(source.output, write_dps(model));
  };
  // The last check takes about as long as the original's did.
  Trials trials({source.model, budget, files.tables, source.threads,
                 0.99 * limit - 2 * clock.seconds() - 2, files.should_stop, keep},
                frames, verifier);
  bool interrupted = false;
  try {
    search_reductions(trials);
    if (options.retrain) search_students(trials, frames.learning, explorer.sampling);
  } catch (const Halt& halt) {
    interrupted = halt.interrupted;
    log_info("{}; checking the best so far", interrupted ? "interrupted" : "the time is up");
    trials.settle();
  }
  if (trials.candidates().empty()) fail("interrupted before any model was tried");

  const Candidate* best = trials.best();
  Findings findings = {
      {"input", source.input}, {"output", source.output}, {"written", best != nullptr}};
  if (!trials.findings().is_null()) findings.update(trials.findings());
  findings["checked_on"] = origin_of(frames, temperature) + ", which the search never saw";
  describe_run(findings, source.model, best != nullptr ? best->model : nullptr, frames.tuning,
               source.systems);
  if (best != nullptr) findings["summary"] = best->summary;
  findings["max_force_error"] = budget.force;
  findings["candidates"] = list_candidates(trials);
  findings["seconds"] = clock.seconds();
  const std::string stopped = "interrupted; the best model so far is in " + source.output;
  return report.finish(findings, best == nullptr ? why_nothing_fits(trials)
                                 : interrupted   ? stopped
                                                 : "");
}

Verdict verify_files(const CompressOptions& given, const CheckOptions& checks) {
  CompressOptions files = given;
  CheckOptions options = checks;
  const std::string input = find_model(files.input);
  const std::string output = find_model(files.output);
  const auto compressed = std::make_shared<const Model>(load_model(output));
  Model loaded = load_model(input);
  const auto original = std::make_shared<const Model>(
      with_context(input, [&] { return matched(std::move(loaded), *compressed); }));
  const bool recalled =
      with_context(output, [&] { return recall_search(*compressed, files, options); });
  const Budget budget = budget_of(options);

  Systems systems = read_systems_for(*original, files.data);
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
  findings.update(Verifier(original, held_out, seen, budget, temperature, files.threads)
                      .verify(compressed, /*stop_early=*/false));
  findings["checked_on"] = origin;
  describe_run(findings, original, compressed, held_out, systems);
  return report.finish(findings,
                       passed(findings) ? "" : output + " fails on " + failed_checks(findings));
}

}  // namespace dpsinter::search
