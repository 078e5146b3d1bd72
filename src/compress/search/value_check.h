// Measuring how far a model's values are from those of its original.
#pragma once

#include "compress/report/report.h"
#include "measure/subsets.h"

namespace dpsinter::search {

class ValueChecker {
 public:
  // Each system must keep within the budget. With `conditions`, only the limit on one frame holds.
  ValueChecker(Evaluator& original, Systems systems, double budget, bool conditions);

  // Returns a check for each name among the systems.
  std::vector<ValueCheck> measure(const std::shared_ptr<const Model>& model, int threads) const;
  double rms_value() const { return size_.rmse(); }

 private:
  Systems systems_;  // Their labels are the original's values.
  double budget_;
  bool conditions_;
  ErrorSum size_;
};

double largest_share(const std::vector<ValueCheck>& checks);

}  // namespace dpsinter::search
