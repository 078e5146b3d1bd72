// Gives a reduced model its guard. docs/developers/maths.md has the method.
#pragma once

#include "compress/calibration.h"

namespace dpsinter {

class GuardFitter {
 public:
  // The calibration's frames are the familiar ones. They must have every type of the original.
  GuardFitter(Calibration& calibration, std::shared_ptr<const Model> original, int threads);

  // Returns the model with a guard whose reach is 1. All but a thousandth of the familiar atoms are
  // then inside its regions.
  Model guard(Model reduced) const;

 private:
  void find_closest_pairs();
  void find_parameter_ranges(const Systems& systems);

  Systems familiar_;
  int threads_;
  // This has all that does not depend on the reduced model.
  Guard shared_;
};

// `guarded` must come from a GuardFitter. Its regions grow by the factor `reach` in every
// direction, which its history then records.
Model with_reach(Model guarded, double reach);

}  // namespace dpsinter
