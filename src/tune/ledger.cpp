#include "tune/ledger.h"

#include <algorithm>

namespace dpsinter::tune {
namespace {

// The promise is 5% of the time. The rest is room for the error in counting work.
constexpr double checking_share = 0.035;
// A run that ends just after it has tuned takes at most this many times as long as an untuned one.
constexpr double worst_slowdown = 1.15;

}  // namespace

void Ledger::add(const Steps& steps) {
  steps_ += steps.work;
  waste_ += steps.waste;
  // A guarded model whose atoms are all novel is slower than its original, tuned or not.
  untuned_ += std::max(steps.untuned, steps.work);
}

bool Ledger::may_check(double work, bool urgent) const {
  return checks_ + (urgent ? 1 : 2) * work <= checking_share * steps_;
}

bool Ledger::may_tune(double work) const {
  return tuning_ + work <= steps_ && steps_ + checks_ + tuning_ + work <= worst_slowdown * untuned_;
}

}  // namespace dpsinter::tune
