#include "compress/search/value_check.h"

#include <algorithm>

#include "compress/search/parts.h"

namespace dpsinter::search {

ValueChecker::ValueChecker(Evaluator& original, Systems systems, double budget, bool conditions)
    : budget_(budget), conditions_(conditions) {
  Result result;
  for (System& system : systems) {
    if (std::ranges::count(systems_, system.name, &System::name) == 0)
      systems_.push_back({system.name});
    std::vector<Frame>& kept = std::ranges::find(systems_, system.name, &System::name)->frames;
    for (std::size_t i = 0; i < system.frames.size(); ++i) {
      compute_frame(original, system, i, result, {.values = true});
      add_sizes(original.model().head(), system.frames[i], result, size_);
      kept.emplace_back(std::move(system.frames[i])).labels = as_labels(result);
    }
  }
}

std::vector<ValueCheck> ValueChecker::measure(const std::shared_ptr<const Model>& model,
                                              int threads) const {
  const auto evaluator = quiet_evaluator(model, {.threads = threads});
  std::vector<ValueCheck> checks;
  Result result;
  for (const System& system : systems_) {
    ValueCheck check{system.name, conditions_, system.frames.size()};
    const GuardUse before = evaluator->guard_use();
    for (std::size_t i = 0; i < system.frames.size(); ++i) {
      compute_frame(*evaluator, system, i, result, {.values = true});
      Errors own;
      for (Errors* sums : {&own, &check.errors})
        sums->add(model->head(), system.frames[i], system.frames[i].labels, result);
      check.worst_frame = std::max(check.worst_frame, own.atomic_values.rmse());
    }
    const GuardUse& after = evaluator->guard_use();
    check.share_on_original =
        GuardUse{after.atoms - before.atoms, after.on_original - before.on_original}.share();
    check.share_of_limit = std::max(check.worst_frame / frame_allowance,
                                    conditions_ ? 0 : check.errors.atomic_values.rmse()) /
                           budget_;
    checks.push_back(std::move(check));
  }
  return checks;
}

double largest_share(const std::vector<ValueCheck>& checks) {
  double share = 0;
  for (const ValueCheck& check : checks) share = std::max(share, check.share_of_limit);
  return share;
}

}  // namespace dpsinter::search
