// Where other code joins in a training run.
#pragma once

#include <map>

#include "train/learner.h"

namespace dpsinter::train {

// The point that a run has reached.
struct Stage {
  std::size_t step;   // The number of updates so far.
  std::size_t steps;  // At the end.
  double decay;       // The learning rate, as a fraction of `start_lr`.
};

class Loss {
 public:
  struct Value {
    double total = 0;
    std::vector<double> errors;  // One for each name, and NaN where the batch has no such label.
    std::vector<Sensitivity> by_frame;
  };

  virtual ~Loss() = default;

  // Of the learning curve's columns, such as "rmse_f".
  virtual std::vector<std::string> names() const = 0;
  // The total is a mean over the frames, so that ranks with equal shares can average theirs.
  virtual Value evaluate(const Batch& batch, std::span<const Result> predicted,
                         const Stage& stage) const = 0;
  // For a term of the weights alone: adds to the learner's gradient.
  virtual void add_penalty(Learner& /*learner*/, const Stage& /*stage*/) const {}
};

// Arrays by name.
using State = std::map<std::string, Array>;

// Every rank calls these, in the order of the list. A change to the weights must be the same on
// all.
class Callback {
 public:
  virtual ~Callback() = default;

  virtual void on_start(Learner& /*learner*/, const Stage& /*stage*/) {}
  // After the update, and before any validation or checkpoint of it.
  virtual void on_step(Learner& /*learner*/, const Stage& /*stage*/) {}
  // Only on the first rank, after the last checkpoint of a run that was not stopped.
  virtual void on_end(const Model& /*model*/) {}

  // What a checkpoint keeps for it. On a restart, restore() comes before on_start().
  virtual void save(State& /*state*/) const {}
  virtual void restore(const State& /*state*/) {}
};

// Labels that take the place of the data's own.
class LabelSource {
 public:
  virtual ~LabelSource() = default;

  // The system has the student's types and type map.
  virtual void label(System& system) = 0;
};

// Gives energies, atomic energies, forces and virials. Elements are matched by name.
std::unique_ptr<LabelSource> make_teacher(std::unique_ptr<Evaluator> teacher);

}  // namespace dpsinter::train
