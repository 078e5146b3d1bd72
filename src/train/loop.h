// The training loop. The command `train`, a recipe and a search's students all run this one.
#pragma once

#include "train/checkpoint.h"
#include "train/optimizer.h"

namespace dpsinter::train {

// Returns this rank's frames for a step. Steps count from 0, and come in order.
using BatchSource = std::function<Batch(std::size_t step)>;

// It knows no files. Every rank makes one, with the same state.
class Loop {
 public:
  struct Setup {
    std::size_t steps = 0;
    RateSettings rate;
    OptimizerSettings optimizer;
    double max_gradient_norm = 0;         // Zero means no limit.
    std::optional<double> average_decay;  // With this, the loop keeps an average of the weights.
    LearnerOptions learner;
    std::optional<int> gpu;  // The number of this rank's GPU, or empty for the CPU.
    BatchSource batches;
    std::shared_ptr<const Loss> loss;
    std::vector<std::shared_ptr<Callback>> callbacks;
    // This is asked before each step. If it says so on any rank, the run ends on all.
    std::function<bool()> should_stop;
    // If this is set, its sentence ends the message about a loss that is not finite.
    std::function<std::string()> what_is_saved;
  };

  // This and begin() can fail on one rank alone, so they belong in Communicator::together().
  Loop(Setup setup, Checkpoint state, Communicator& ranks);

  // Starts the callbacks.
  void begin();
  // Trains to the last step, and calls `after_step` after each. Returns false if it was stopped.
  bool run(const std::function<void()>& after_step);

  // Takes one step. Returns false, and takes none, if the run is to stop.
  bool advance();
  // The loops of a multi-task run share the steps, and each is told of those that others took.
  void set_step(std::size_t step) { state_.step = step; }
  bool keeps_average() const { return setup_.average_decay.has_value(); }
  // Counts the present weights in the average, for a step that another loop took.
  void sit_out() { update_averages(setup_.average_decay.value()); }

  std::size_t step() const { return state_.step; }
  double rate() const;  // This is the learning rate of one rank.
  Stage stage() const;
  double last_loss() const { return last_loss_; }
  Learner& learner() const { return *learner_; }

  // Returns the state, with the learner's weights and moments and what the callbacks save. Fails if
  // the last step made the loss infinite, since such weights must not replace good ones.
  Checkpoint& snapshot();
  // Returns the model with the running average of its weights. It needs an `average_decay`.
  Model averaged_model();
  // Goes on from the model in that state, after the caller has changed it.
  void reload();

 private:
  bool should_stop();
  Loss::Value finite_loss();
  void take_step();
  void move_weights();
  void update_averages(double decay);

  Setup setup_;
  Checkpoint state_;  // Its model and moments are those of the last snapshot.
  Communicator* ranks_;
  std::unique_ptr<Learner> learner_;
  std::unique_ptr<Optimizer> optimizer_;
  Batch batch_;  // These are the frames of the last step.
  double last_loss_ = 0;
};

}  // namespace dpsinter::train
