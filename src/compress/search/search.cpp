#include "compress/search/search.h"

#include <algorithm>

#include "compress/make_model.h"
#include "compress/report/sentences.h"
#include "compress/search/evidence.h"
#include "compress/search/trials.h"
#include "core/error.h"
#include "core/log.h"
#include "engine/cuda/cuda_engine.h"

namespace dpsinter::search {
namespace {

constexpr double default_training_seconds = 1200;
// A search that trains squeezes this many atoms for each second of its time limit. At the usual
// sizes of model and frame, that takes about 3% of the time.
constexpr double squeezed_atoms_per_second = 30;

std::vector<SearchRecord::Candidate> list_candidates(const Trials& trials) {
  std::vector<SearchRecord::Candidate> list;
  for (const Candidate& candidate : trials.candidates()) {
    const bool refused = !candidate.verdict.empty() && candidate.verdict != "passed";
    list.push_back({.summary = candidate.summary,
                    .microseconds_per_atom = 1e6 * candidate.seconds,
                    .force_error = candidate.force_error,
                    .admissible = candidate.within(1) && !refused,
                    .chosen = &candidate == trials.best()});
  }
  return list;
}

std::string why_nothing_fits(const Trials& trials) {
  if (const auto& findings = trials.findings())
    return "nothing fits: the closest model fails on " + failed_checks(*findings);
  const Candidate& closest = *std::ranges::min_element(trials.candidates(), {}, &Candidate::share);
  return fmt::format(
      "nothing fits the budget: the best force error reached is {:.2e} eV/Å, and that model's "
      "errors take {:.3g} times the budget",
      closest.force_error, closest.share);
}

// Gives up the best model for the unreduced one if it gains too little. Returns why the model is
// unreduced, or an empty text if it is not.
std::string weigh_gain(Trials& trials, Speed::Gain& gain) {
  if (trials.best() == trials.unreduced()) {
    return trials.seconds_left() < 0
               ? "the time ran out before a faster model had passed, so raise --time-limit"
               : "no reduced model that was tried is both faster and passes";
  }
  const double factor = gain.over_plain();
  if (factor >= least_worthwhile_gain) return "";
  trials.return_to_unreduced();
  gain.compressed = gain.plain;
  return fmt::format(
      "the best reduced model is only {:.2f} times as fast, and under {:g} times is not worth "
      "its error and its guard",
      std::floor(100 * factor) / 100, least_worthwhile_gain);
}

std::vector<std::string> absent_elements(const Inputs& inputs) {
  std::vector<std::string> names;
  if (!inputs.whole) return names;
  for (std::size_t type = 0; type < inputs.whole->ntypes; ++type) {
    if (std::ranges::count(inputs.present, type) == 0)
      names.push_back(element_name(*inputs.whole, type));
  }
  return names;
}

// Returns whether it was interrupted.
bool try_candidates(Trials& trials, bool retrain, const Inputs& inputs, const Sampling& sampling) {
  try {
    search_reductions(trials);
    if (!retrain) return false;
    // The short-range half of DPLR would run without its electrostatics.
    if (!inputs.both_halves && learn_from_long_runs(trials, sampling)) search_reductions(trials);
    search_students(trials, sampling);
    return false;
  } catch (const Halt& halt) {
    log_info("{}; checking the best so far", halt.interrupted ? "interrupted" : "the time is up");
    trials.settle();
    return halt.interrupted;
  }
}

// Makes the last choice, between the best model and the unreduced one, and records the outcome.
void conclude(Trials& trials, const Inputs& inputs, const Systems& timing_frames,
              Verification& verification) {
  SearchRecord record{.max_force_error = trials.setup().budget.force};
  if (trials.best() == nullptr) {
    verification.speed = measure_speed(inputs.model, nullptr, nullptr, timing_frames);
  } else {
    verification.speed =
        measure_speed(inputs.model, trials.unreduced()->model, trials.best()->model, timing_frames);
    record.unreduced_because = weigh_gain(trials, verification.speed.gain.value());
    record.summary = trials.best()->summary;
    verification.recipe = recipe_between(*inputs.model, *trials.best()->model);
  }
  record.candidates = list_candidates(trials);
  record.seconds = inputs.clock.seconds();
  verification.findings = trials.findings();
  verification.search = std::move(record);
}

}  // namespace

void find_fastest(const CompressOptions& options, const Inputs& inputs, Outputs& outputs,
                  Report& report) {
  const Budget budget = budget_of(options.budget);
  const double limit =
      options.time_limit.value_or(options.retrain ? default_training_seconds : HUGE_VAL);
  if (inputs.control.gpu) with_context(inputs.input, [&] { cuda::require_covered(*inputs.model); });

  std::optional<Properties> properties = original_properties(options, inputs);
  const Sampling sampling = sampling_of(options, inputs);
  FrameSets frames = divide(inputs.systems, options.structures, sampling);
  if (options.retrain) {
    const double atoms = squeezed_atoms_per_second * std::min(limit, default_training_seconds);
    frames.squeezed = sampling.squeeze(frames.learning, static_cast<std::size_t>(atoms));
  }
  const Verifier verifier = verifier_for(options, inputs, frames, sampling);
  for (const std::string& obstacle :
       {why_frames_are_idle(verifier, budget), verifier.drift().obstacle()}) {
    if (!obstacle.empty()) fail("{} on {}: {}", inputs.input, inputs.systems[0].name, obstacle);
  }

  const SearchStep step{options.budget, sampling.temperatures, fingerprint(inputs.systems)};
  const auto keep = [&](Model model) {
    model.history.push_back(step.to_step());
    outputs.write_model(encode_result(std::move(model), inputs, options.tables));
  };
  // The last check takes about as long as the original's did.
  const double seconds = 0.99 * limit - 2 * inputs.clock.seconds() - 2;
  Trials trials({inputs.model, budget, options.tables, inputs.threads, seconds,
                 inputs.control.should_stop, keep, inputs.control.gpu},
                frames, verifier);
  const bool interrupted = try_candidates(trials, options.retrain, inputs, sampling);
  if (trials.candidates().empty()) fail("interrupted before any model was tried");

  Verification verification = verification_on(inputs, frames, sampling);
  conclude(trials, inputs, frames.tuning, verification);
  if (properties && trials.best() != nullptr) {
    add_compressed_properties(trials.best()->model, inputs, *properties);
    verification.properties = std::move(properties);
  }
  if (verification.findings) verification.findings->unchecked_elements = absent_elements(inputs);
  report.evidence = std::move(verification);
  report.written = trials.best() != nullptr;
  if (!report.written) {
    report.failure = why_nothing_fits(trials);
  } else if (interrupted) {
    report.failure = "interrupted; the best model so far is in " + inputs.output;
  }
}

}  // namespace dpsinter::search
