#include "compress/search/search_file.h"

#include <algorithm>

#include "compress/private_paths.h"
#include "compress/search/evidence.h"
#include "compress/search/presentation.h"
#include "compress/search/trials.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dps/dps.h"
#include "systems/read_system.h"

namespace dpsinter::search {
namespace {

constexpr double default_training_seconds = 1200;
// Of the time limit. At the usual sizes of model and frame, that takes about 3% of it.
constexpr double squeezed_atoms_per_second = 30;
// A reduced model is right only in conditions like those of its frames. A smaller gain in speed
// over plain `compress` is not worth that.
constexpr double least_worthwhile_gain = 1.2;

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

// Times the best model, and gives it up for the unreduced one if it gains too little.
Findings weigh_gain(Trials& trials, const Systems& frames) {
  const auto& original = trials.setup().original;
  const Candidate* best = trials.best();
  if (best == nullptr) return {{"speed", measure_speed(original, nullptr, nullptr, frames)}};
  Findings speed = measure_speed(original, trials.unreduced()->model, best->model, frames);
  if (best == trials.unreduced()) {
    return {{"speed", speed},
            {"unreduced_because", "no reduced model that was tried is both faster and passes"}};
  }
  const double gain = speed["gain_over_plain"];
  if (gain >= least_worthwhile_gain) return {{"speed", speed}};
  trials.return_to_unreduced();
  speed["compressed"] = speed["plain"];
  speed["gain_over_plain"] = 1.0;
  return {{"speed", speed},
          {"unreduced_because",
           fmt::format("the best reduced model is only {:.2f} times as fast, and under {:g} times "
                       "is not worth being right only in conditions like these",
                       std::floor(100 * gain) / 100, least_worthwhile_gain)}};
}

}  // namespace

bool wants_search(const CompressOptions& files, const SearchOptions& options) {
  const CheckOptions& checks = options.checks;
  if (checks.max_force_error) {
    if (files.plan || files.teacher)
      fail(
          "the search chooses its own recipe; to check another against a budget, use dpsinter "
          "verify");
    if (files.allow_large_error)
      fail("the search keeps to its budget; leave out --allow-large-error, or raise the budget");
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
  if (options.time_limit && !(limit > 0 && limit <= 1e9))
    fail("the time limit is {}, expected up to 1e9 s", limit);
  if (files.data.empty()) fail("the search needs frames; give --data, or --structure");
  const Source source = open_source(files);
  protect(source.input, source.output);
  require_every_element(*source.model, source.systems);
  ReportFile report(options.checks.report, names_of({source.input, source.output}, source.systems));
  { const AtomicFile writable(source.output); }

  const Sampling sampling =
      sampling_with(source.model, source.systems, files.temperature, source.threads);
  const double temperature = sampling.temperature;
  FrameSets frames = divide(source.systems, files.structures, sampling);
  if (options.retrain) {
    const double atoms = squeezed_atoms_per_second * std::min(limit, default_training_seconds);
    frames.squeezed = sampling.squeeze(frames.learning, static_cast<std::size_t>(atoms));
  }
  Systems seen = frames.sampled ? frames.learning : Systems();
  seen.insert(seen.end(), source.systems.begin(), source.systems.end());
  const Verifier verifier(source.model, frames_to_check(source.systems, frames), seen, budget,
                          temperature, source.threads);

  for (const std::string& obstacle :
       {why_frames_are_idle(verifier, budget), verifier.drift().obstacle()}) {
    if (!obstacle.empty()) fail("{} on {}: {}", source.input, source.systems[0].name, obstacle);
  }

  const auto keep = [&](Model model) {
    model.history.push_back(search_step(budget, source.systems, temperature));
    write_file(source.output, write_dps(without_paths(std::move(model))));
  };
  // The last check takes about as long as the original's did.
  Trials trials({source.model, budget, files.tables, source.threads,
                 0.99 * limit - 2 * clock.seconds() - 2, files.should_stop, keep},
                frames, verifier);
  bool interrupted = false;
  try {
    search_reductions(trials);
    if (options.retrain) search_students(trials, frames.learning, sampling);
  } catch (const Halt& halt) {
    interrupted = halt.interrupted;
    log_info("{}; checking the best so far", interrupted ? "interrupted" : "the time is up");
    trials.settle();
  }
  if (trials.candidates().empty()) fail("interrupted before any model was tried");

  const Findings gain = weigh_gain(trials, frames.tuning);
  const Candidate* best = trials.best();
  Findings findings = {
      {"input", source.input}, {"output", source.output}, {"written", best != nullptr}};
  if (!trials.findings().is_null()) findings.update(trials.findings());
  findings["checked_on"] = origin_of(frames, temperature);
  findings.update(gain);
  findings["systems"] = names_of({}, source.systems);
  if (best != nullptr) {
    findings["recipe"] = recipe_between(*source.model, *best->model);
    findings["summary"] = best->summary;
  }
  findings["max_force_error"] = budget.force;
  findings["candidates"] = list_candidates(trials);
  findings["seconds"] = clock.seconds();
  const std::string stopped = "interrupted; the best model so far is in " + source.output;
  return report.finish(findings, best == nullptr ? why_nothing_fits(trials)
                                 : interrupted   ? stopped
                                                 : "");
}

}  // namespace dpsinter::search
