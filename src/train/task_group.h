// The tasks of a run share its steps, and may share a descriptor or a fitting net. Each has its own
// copy of a shared part, which is brought up to date before the task is used.
#pragma once

#include <deque>

#include "train/task.h"

namespace dpsinter::train {

class TaskGroup {
 public:
  // Reads the data of every task, and settles the length of the run.
  TaskGroup(const Job& job, Communicator& ranks, int threads);

  std::deque<Task>& tasks() { return tasks_; }

  // Returns a state for each task, in which the shared parts are equal.
  std::vector<Checkpoint> first_states(std::uint64_t seed);
  // The choice depends only on the arguments, so that all ranks and a restart make the same one.
  std::size_t choose(std::uint64_t seed, std::size_t step) const;
  // Has one task take the step of this number. Returns as Loop::advance() does.
  bool advance(std::size_t task, std::size_t step);
  // Brings every task to this step.
  void catch_up(std::size_t step);

 private:
  // These tasks share the arrays whose names have this start.
  struct Part {
    std::string prefix;
    std::vector<std::size_t> tasks;
    std::vector<bool> stale;  // This is by task.
    std::size_t newest = 0;
  };

  void set_length();
  void share_descriptor(const Part& part, std::vector<Checkpoint>& states);
  void share_fitting(const Part& part, std::vector<Checkpoint>& states) const;
  bool is_shared(const Part& part, const std::string& name) const;
  void refresh(std::size_t task);

  const Job& job_;
  int threads_;
  std::deque<Task> tasks_;
  std::vector<double> cumulative_weights_;
  std::map<std::string, Part> parts_;
};

}  // namespace dpsinter::train
