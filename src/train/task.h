// A task is one model of a training run, with its data, its loss and its loop. Only a multi-task
// run has more than one.
#pragma once

#include "train/learning_curve.h"
#include "train/lessons.h"
#include "train/loop.h"
#include "train/repulsion.h"
#include "train/trainer.h"

namespace dpsinter::train {

class Task {
 public:
  // It refers to the job and the ranks, and reads the data. `room` is as for read_data().
  Task(const Job& job, Settings settings, Communicator& ranks, int threads, std::size_t room);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  Settings& settings() { return settings_; }
  const Settings& settings() const { return settings_; }
  const Data& data() const { return data_; }
  Loop& loop() const { return *loop_; }

  // Every rank calls this, since it also gives the data the model's types.
  Checkpoint first_state(std::uint64_t seed);
  void start(Checkpoint state, std::optional<int> gpu, std::function<std::string()> what_is_saved);

  void add_columns(std::vector<LearningCurve::Column>& columns) const;
  // Appends the errors of those columns. Without validation data, they are NaN there.
  void measure_errors(std::vector<double>& training, std::vector<double>& validation);
  // The last steps leave an offset in all outputs that is often their largest error.
  void remove_offset();
  bool removes_offset() const { return removes_offset_; }
  Checkpoint& snapshot();
  // Returns `state` with the averaged weights, and with no state of the optimiser.
  Checkpoint averaged(const Checkpoint& state);

 private:
  void require_labels() const;
  Batch next_batch(std::size_t step);

  const Job& job_;
  Settings settings_;  // This is a copy, since its steps can depend on the data.
  Communicator& ranks_;
  int threads_;
  Data data_;
  std::shared_ptr<const Loss> loss_;
  Systems excerpts_;  // Only a run with a teacher or a recipe has these.
  System squeezed_;
  std::uint64_t seed_ = 0;
  bool removes_offset_ = false;
  std::optional<Sampler> training_, validation_;
  std::optional<Lessons> lessons_;  // Only a run with a teacher has these.
  std::optional<Repulsion> repulsion_;
  std::unique_ptr<Loop> loop_;
  Batch data_batch_;  // The learning curve shows this: the last batch, as the data gave it.
};

}  // namespace dpsinter::train
