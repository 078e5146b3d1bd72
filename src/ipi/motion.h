// i-PI does not tell a client what it is doing, so a tuned model has to see that from the frames.
#pragma once

#include <deque>

#include "engine/evaluator.h"

namespace dpsinter::ipi {

// In dynamics most atoms move on every step, and the forces keep their size. A minimisation makes
// the forces fall, and a finite difference or a Monte Carlo trial moves only a few atoms.
class Motion {
 public:
  // Returns whether this frame, which has not been computed yet, is a step of dynamics.
  bool is_dynamics(const Frame& frame);
  void add(const Result& result);

 private:
  std::vector<Vec3> positions_;
  // These are the RMS forces of the last frames in a row in which most atoms moved.
  std::deque<double> forces_;
};

}  // namespace dpsinter::ipi
