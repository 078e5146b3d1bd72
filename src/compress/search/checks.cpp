#include "compress/search/checks.h"

#include <algorithm>

#include "compress/calibration.h"
#include "compress/comparison.h"
#include "core/error.h"

namespace dpsinter::search {

namespace {

// Whether the error of float64 tables is far too small to count.
bool hides_tables(const Budget& budget) {
  return budget.force > 1e-6 && budget.energy > 1e-8 && budget.stress.value_or(1) > 1e-8;
}

}  // namespace

void record_check(Findings& findings, std::string_view id, std::string_view name, double value,
                  double limit, std::string_view unit) {
  findings["checks"].push_back({{"id", id},
                                {"name", name},
                                {"value", value},
                                {"limit", limit},
                                {"unit", unit},
                                {"passed", value <= limit}});
}

bool passed(const Findings& findings) {
  const Findings& checks = findings.at("checks");
  return std::all_of(checks.begin(), checks.end(),
                     [](const Findings& check) { return check["passed"] == true; });
}

double budget_share(const Findings& findings) {
  double share = 0;
  for (const Findings& check : findings.at("checks")) {
    if (check["id"] != "repulsion" && check["id"] != "drift")
      share = std::max(share, check["value"].get<double>() / check["limit"].get<double>());
  }
  return share;
}

Findings pair_names(const Model& model, std::size_t first, std::size_t second) {
  return Findings::array({element_name(model, first), element_name(model, second)});
}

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

Findings Verifier::verify(const std::shared_ptr<const Model>& compressed, bool stop_early,
                          WorstParts* worst) const {
  const auto evaluator = quiet_evaluator(compressed, {.threads = threads_});
  Findings findings;
  const WorstParts parts = errors_.run(*evaluator, findings);
  if (worst != nullptr) *worst = parts;
  dimers_.run(*evaluator, findings);
  if (passed(findings) || !stop_early) drift_.run(*evaluator, findings);
  return findings;
}

}  // namespace dpsinter::search
