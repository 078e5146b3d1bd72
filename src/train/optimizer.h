// The rules that turn a gradient into a change of the weights.
#pragma once

#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter::train {

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // Moves the learner's weights by the mean of all ranks' gradients.
  virtual void step(const AdamStep& step, Communicator& ranks) = 0;
  // These are for what a checkpoint keeps besides the learner's moments.
  virtual void save(State& /*state*/) const {}
  virtual void restore(const State& /*state*/) {}
};

// Adam and AdamW can take over each other's moments, so both have the empty name.
std::string name_of_state(const OptimizerSettings& settings);

// The result refers to the learner.
std::unique_ptr<Optimizer> make_optimizer(const OptimizerSettings& settings, Learner& learner);

}  // namespace dpsinter::train
