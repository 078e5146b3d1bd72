#include <fmt/ranges.h>

#include <algorithm>

#include "compress/search/checks.h"

namespace dpsinter::search {
namespace {

// The errors of a few frames scatter, so those that steer must leave room for other frames.
constexpr double steering_margin = 0.82;

std::array<Check, 3> checks_of(const std::vector<SystemErrors>& conditions, const Budget& budget) {
  double frame = 0;
  double component = 0;
  double energy = 0;
  for (const SystemErrors& condition : conditions) {
    frame = std::max(frame, std::ranges::max(condition.force_by_frame));
    component = std::max(component, condition.errors.force.max());
    energy = std::max({energy, condition.errors.energy_per_atom.rmse() / budget.energy,
                       condition.errors.stress.rmse() / budget.stress});
  }
  return {{{Check::Kind::other_frame, frame / budget.force, frame_allowance},
           {Check::Kind::other_component, component / budget.force, component_allowance},
           {Check::Kind::other_energy, energy, frame_allowance}}};
}

}  // namespace

ConditionCheck::ConditionCheck(Evaluator& original, const Conditions& conditions,
                               const Budget& budget)
    : steering_(original, conditions.steering, budget),
      checked_(original, conditions.checked, budget),
      missing_(conditions.missing()),
      budget_(budget) {}

double ConditionCheck::steering_share(Evaluator& guarded) const {
  double share = 0;
  for (const Check& check : checks_of(steering_.measure(guarded).systems, budget_))
    share = std::max(share, check.value / (steering_margin * check.limit));
  return share;
}

void ConditionCheck::run(Evaluator& compressed, Findings& findings) const {
  findings.conditions = checked_.measure(compressed).systems;
  if (!compressed.model().guard) return;
  if (!complete()) {
    findings.warnings.push_back(
        fmt::format("The original gave no sound frames for the conditions \"{}\", so the guard is "
                    "not tested there.",
                    fmt::join(missing_, "\" and \"")));
  }
  if (findings.conditions.empty()) return;
  std::ranges::copy(checks_of(findings.conditions, budget_), std::back_inserter(findings.checks));
}

}  // namespace dpsinter::search
