#include "compress/search/checks.h"

#include "compress/comparison.h"

namespace dpsinter::search {

namespace {

// Whether the error of float64 tables is far too small to count.
bool hides_tables(const Budget& budget) {
  return budget.force > 1e-6 && budget.energy > 1e-8 && budget.stress > 1e-8;
}

// `quiet` drives the dynamics, so that frames which the user never gave bring no warnings.
Conditions conditions_from(const Systems& systems, Sampling sampling, Evaluator& quiet) {
  sampling.field = field_of(quiet);
  return make_conditions(sampling, systems);
}

}  // namespace

Verifier::Verifier(const std::shared_ptr<const Model>& original, const Systems& checked,
                   const Systems& seen, const Budget& budget, const Sampling& sampling, int threads)
    : threads_(threads),
      exact_(quiet_evaluator(original, {.precision = DType::float64,
                                        .threads = threads,
                                        .tables = has_tables(*original) || hides_tables(budget)})),
      fast_(quiet_evaluator(original, {.precision = DType::float32, .threads = threads})),
      errors_(*exact_, checked, budget),
      conditions_(*exact_, conditions_from(checked, sampling, *fast_), budget),
      dimers_(*exact_, seen, budget),
      drift_(*fast_, checked, sampling.temperature()) {}

Findings Verifier::verify(const std::shared_ptr<const Model>& compressed, bool stop_early) const {
  const auto evaluator = quiet_evaluator(compressed, {.threads = threads_});
  Findings findings{.guarded = compressed->guard.has_value()};
  for (const std::string& caveat : exact_->model().caveats)
    findings.warnings.push_back(fmt::format("The original has a known fault: {}.", caveat));
  errors_.run(*evaluator, findings);
  conditions_.run(*evaluator, findings);
  dimers_.run(*evaluator, findings);
  if (findings.passed() || !stop_early) drift_.run(*evaluator, findings);
  return findings;
}

}  // namespace dpsinter::search
