// A training run inside compression, which has no input file and no learning curve.
#pragma once

#include "compress/algorithm.h"
#include "train/checkpoint.h"
#include "train/lessons.h"

namespace dpsinter {

struct Schedule {
  std::size_t steps = 20000;
  double start_lr = 1e-3;
  double stop_lr = 1e-6;
  std::uint64_t seed = 1;
};

train::LossSettings distillation_terms();
// The model in float64, as a source of labels.
std::shared_ptr<train::LabelSource> teacher_from(Model model, int threads);
std::shared_ptr<const train::Loss> loss_for(const Objective& objective);

// Where a run goes on, and how it is stopped and taken up again.
struct RunControl {
  std::optional<int> gpu;  // The number of the GPU, or empty for the CPU.
  // These ranks train together. By default this process is alone.
  std::shared_ptr<train::Communicator> ranks = std::make_shared<train::Communicator>();
  // The run saves its state in this file, and goes on from it if it exists. It may be empty.
  std::filesystem::path checkpoint;
  std::string job;  // This JSON tells the run's checkpoint from that of another run.
  // This is asked before each step, and may throw. A run that it stops saves its state and fails.
  std::function<bool()> should_stop;
};

// Returns the state in the checkpoint, if that exists. Fails on any other file of that name.
std::optional<train::Checkpoint> saved_run(const RunControl& control);

// A null teacher leaves the frames their own labels. Fails unless every frame then has some, and
// the frames have every element of the student.
void label_for_training(Systems& systems, const Model& student, train::LabelSource* teacher);

struct Retrained {
  Model model;
  train::State state;  // This is what the callbacks saved.
};

Retrained retrain(Model model, const train::Lessons& lessons, const Objective& objective,
                  const Callbacks& callbacks, const Schedule& schedule, int threads,
                  const RunControl& control = {});

}  // namespace dpsinter
