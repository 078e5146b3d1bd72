#include "compress/search/checks.h"

#include "compress/comparison.h"
#include "core/error.h"

namespace dpsinter::search {

namespace {

// Whether the error of float64 tables is far too small to count.
bool hides_tables(const Budget& budget) {
  return budget.force > 1e-6 && budget.energy > 1e-8 && budget.stress.value_or(1) > 1e-8;
}

}  // namespace

Verifier::Verifier(const std::shared_ptr<const Model>& original, const Systems& checked,
                   const Systems& seen, const Budget& budget, double temperature, int threads)
    : threads_(threads),
      exact_(quiet_evaluator(original, {.precision = DType::float64,
                                        .threads = threads,
                                        .tables = has_tables(*original) || hides_tables(budget)})),
      fast_(quiet_evaluator(original, {.precision = DType::float32, .threads = threads})),
      errors_(*exact_, checked, budget),
      dimers_(*exact_, seen, budget),
      drift_(*fast_, checked, temperature) {
  if (budget.stress && !errors_.has_stress())
    fail("--max-stress-error needs frames with a periodic cell");
}

Findings Verifier::verify(const std::shared_ptr<const Model>& compressed, bool stop_early) const {
  const auto evaluator = quiet_evaluator(compressed, {.threads = threads_});
  Findings findings;
  errors_.run(*evaluator, findings);
  dimers_.run(*evaluator, findings);
  if (findings.passed() || !stop_early) drift_.run(*evaluator, findings);
  return findings;
}

}  // namespace dpsinter::search
