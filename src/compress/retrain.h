// A training run inside compression: in one process, with no input file and no checkpoints.
#pragma once

#include "compress/algorithm.h"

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

// Labelled frames. Dimers and squeezed frames keep atoms apart where the others have no examples.
struct Lessons {
  std::vector<System> systems;
  System squeezed;
  System dimers;
};

// A null teacher leaves the frames their own labels, and adds neither dimers nor squeezed frames.
Lessons prepare_lessons(std::vector<System> systems, const Model& student,
                        train::LabelSource* teacher, System squeezed = {});

struct Retrained {
  Model model;
  train::State state;  // Of the callbacks.
};

// `poll` is called before each step, and may throw.
Retrained retrain(Model model, const Lessons& lessons, const Objective& objective,
                  const Callbacks& callbacks, const Schedule& schedule, int threads,
                  const std::function<void()>& poll = {});

}  // namespace dpsinter
