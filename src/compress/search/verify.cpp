#include "compress/make_model.h"
#include "compress/report/sentences.h"
#include "compress/search/evidence.h"
#include "compress/search/search.h"
#include "core/error.h"
#include "core/log.h"
#include "measure/probes.h"

namespace dpsinter::search {
namespace {

// Fills in the limits that were not given. A new limit on forces brings its own on the rest.
void recall_budget(const BudgetOptions& recorded, BudgetOptions& given) {
  if (!given.max_force_error) {
    given.max_force_error = recorded.max_force_error;
    if (!given.max_energy_error) given.max_energy_error = recorded.max_energy_error;
    if (!given.max_stress_error) given.max_stress_error = recorded.max_stress_error;
  }
}

// Returns why the checks show nothing, or an empty text.
std::string obstacle_to(const Verifier& verifier, const Budget& budget) {
  std::string idle = why_frames_are_idle(verifier, budget);
  if (!idle.empty() && verifier.errors().rms_force() < still_force) return idle;
  if (!idle.empty()) log_warning("{}", idle);
  return verifier.drift().obstacle();
}

}  // namespace

void verify(CompressOptions options, Inputs inputs, Report& report) {
  const auto& original = inputs.model;
  const bool on_probes = inputs.systems.empty();
  const auto recorded =
      with_context(inputs.output, [&] { return SearchStep::of(*inputs.compressed); });
  if (recorded && on_probes)
    fail(
        "{}: a search made it for certain frames; give them, or others, with --data or --structure",
        inputs.output);
  if (recorded) recall_budget(recorded->budget, options.budget);
  const Budget budget = budget_of(options.budget);
  const bool repeats_search = recorded && recorded->fingerprint == fingerprint(inputs.systems);
  if (repeats_search && options.temperatures.empty()) options.temperatures = recorded->temperatures;
  std::optional<Properties> properties = original_properties(options, inputs);
  if (on_probes) {
    inputs.systems = {make_probes(*quiet_evaluator(original, {.threads = inputs.threads}))};
    if (options.temperatures.empty()) options.temperatures = {300};
  }

  const Sampling sampling = sampling_of(options, inputs);
  FrameSets frames;
  if (repeats_search || options.structures)
    frames = divide(inputs.systems, options.structures, sampling);
  const Verifier verifier = verifier_for(options, inputs, frames, sampling);
  const std::string obstacle = obstacle_to(verifier, budget);
  const Findings findings = verifier.verify(inputs.compressed, /*stop_early=*/false);

  Verification verification = verification_on(inputs, frames, sampling);
  if (on_probes)
    verification.checked_on = "probe structures made for the purpose, since no --data is given";
  verification.findings = findings;
  if (properties) add_compressed_properties(inputs.compressed, inputs, *properties);
  verification.properties = std::move(properties);
  const auto plain = std::make_shared<const Model>(
      plainly_compressed(*original, {.precision = DType::float32}, inputs.threads));
  verification.speed =
      measure_speed(original, plain, inputs.compressed, verifier.errors().systems());
  verification.recipe = recipe_between(*original, *inputs.compressed);
  report.evidence = std::move(verification);
  report.failure =
      findings.passed() ? obstacle : inputs.output + " fails on " + failed_checks(findings);
}

}  // namespace dpsinter::search
