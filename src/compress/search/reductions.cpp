// The search without training.
#include <cmath>

#include "compress/search/trials.h"

namespace dpsinter::search {
namespace {

constexpr int most_rounds = 4;

}  // namespace

void search_reductions(Trials& trials) {
  const bool ample =
      trials.judge(trials.workshop().tabulated(trials.base())).within(trials.allowance());
  trials.settle();
  if ((!ample || trials.best() == nullptr) && trials.base().precision() < DType::float64) {
    trials.use_float64();
    trials.judge(trials.workshop().tabulated(trials.base()));
    trials.settle();
  }
  if (trials.best() == nullptr) return;
  const auto fits = [&](const Model& model, double share) {
    return trials.judge(model).within(share * trials.allowance());
  };
  // If other frames prove harder than the tuning frames, it goes round again.
  for (int round = 0; round < most_rounds; ++round) {
    const double allowance = trials.allowance();
    const std::size_t surprises = trials.surprises();
    for (const double share : {0.4, 0.75}) {
      climb_ladders(trials.workshop(), trials.setup().budget.force,
                    {share, {1, std::sqrt((1 + share * share) / 2), 0}}, fits);
      trials.settle();
    }
    if (trials.allowance() >= 0.95 * allowance && trials.surprises() == surprises) break;
  }
}

}  // namespace dpsinter::search
