#include "train/loop.h"

#include <cmath>

#include "core/error.h"
#include "core/log.h"
#include "core/progress.h"
#include "train/cuda/cuda_learner.h"
#include "train/schedule.h"

namespace dpsinter::train {
namespace {

void apply_weight(Sensitivity& sensitivity, double weight) {
  sensitivity.energy *= weight;
  for (double& value : sensitivity.virial) value *= weight;
  for (double& value : sensitivity.forces) value *= weight;
  for (double& value : sensitivity.atomic_energy) value *= weight;
  for (double& value : sensitivity.atomic_values) value *= weight;
}

}  // namespace

Loop::Loop(Setup setup, Checkpoint state, Communicator& ranks)
    : setup_(std::move(setup)), state_(std::move(state)), ranks_(&ranks) {
  const std::string optimizer = name_of_state(setup_.optimizer);
  if (std::exchange(state_.optimizer, optimizer) != optimizer && state_.adam_steps > 0) {
    log_warning("the checkpoint is of another optimiser, so this one starts afresh");
    state_.first_moments = state_.second_moments = state_.optimizer_state = {};
    state_.adam_steps = 0;
  }
  reload();
  if (setup_.average_decay) {
    update_averages(1);
  } else {
    state_.averages.clear();
  }
}

double Loop::rate() const { return learning_rate(setup_.rate, setup_.steps, state_.step); }

Stage Loop::stage() const { return {state_.step, setup_.steps, rate() / setup_.rate.start}; }

void Loop::reload() {
  optimizer_.reset();
  learner_.reset();
  if (setup_.gpu) {
    cuda::require_covered(state_.model);
    learner_ = make_cuda_learner(state_.model, setup_.learner, cuda::place_on_gpu(setup_.gpu));
  } else {
    learner_ = make_cpu_learner(state_.model, setup_.learner);
  }
  for (const std::string& name : learner_->names()) {
    if (const auto found = state_.first_moments.find(name); found != state_.first_moments.end())
      learner_->write(Slot::first_moment, name, found->second.values);
    if (const auto found = state_.second_moments.find(name); found != state_.second_moments.end())
      learner_->write(Slot::second_moment, name, found->second.values);
  }
  if (learner_->names().empty()) fail("nothing in the model is trainable");
  optimizer_ = make_optimizer(setup_.optimizer, *learner_);
  optimizer_->restore(state_.optimizer_state);
}

void Loop::begin() {
  for (const auto& callback : setup_.callbacks) {
    callback->restore(state_.callbacks);
    callback->on_start(*learner_, stage());
  }
}

bool Loop::run(const std::function<void()>& after_step) {
  Progress progress("training", setup_.steps - std::min(state_.step, setup_.steps));
  while (state_.step < setup_.steps) {
    if (!advance()) return false;
    progress.advance();
    after_step();
  }
  return true;
}

bool Loop::advance() {
  if (should_stop()) return false;
  take_step();
  return true;
}

Checkpoint& Loop::snapshot() {
  if (!batch_.empty()) finite_loss();
  state_.model = learner_->model();
  for (const std::string& name : learner_->names()) {
    state_.first_moments[name] = learner_->read(Slot::first_moment, name);
    state_.second_moments[name] = learner_->read(Slot::second_moment, name);
  }
  optimizer_->save(state_.optimizer_state);
  for (const auto& callback : setup_.callbacks) callback->save(state_.callbacks);
  return state_;
}

// Only the learner knows which arrays are tied, so the averages go through it.
Model Loop::averaged_model() {
  State weights;
  for (const std::string& name : learner_->names()) {
    weights[name] = learner_->read(Slot::weight, name);
    learner_->write(Slot::weight, name, state_.averages.at(name).values);
  }
  Model model = learner_->model();
  for (const auto& [name, array] : weights) learner_->write(Slot::weight, name, array.values);
  return model;
}

// An array that has no average yet starts from its weights.
void Loop::update_averages(double decay) {
  for (const std::string& name : learner_->names()) {
    const Array weights = learner_->read(Slot::weight, name);
    Array& average = state_.averages[name];
    if (average.shape != weights.shape) average = {weights.shape, weights.values};
    for (std::size_t i = 0; i < weights.size(); ++i)
      average.values[i] += (1 - decay) * (weights[i] - average[i]);
  }
}

void Loop::move_weights() {
  const OptimizerSettings& optimizer = setup_.optimizer;
  const AdamStep step = {.rate = std::pow(ranks_->size(), setup_.rate.rank_power) * rate(),
                         .beta1 = optimizer.beta1,
                         .beta2 = optimizer.beta2,
                         .count = ++state_.adam_steps,
                         .max_norm = setup_.max_gradient_norm,
                         .weight_decay = optimizer.weight_decay,
                         .decoupled = optimizer.decoupled};
  optimizer_->step(step, *ranks_);
}

bool Loop::should_stop() {
  std::array<float, 1> votes = {setup_.should_stop && setup_.should_stop() ? 1.0F : 0.0F};
  ranks_->sum(votes);
  return votes[0] > 0;
}

Loss::Value Loop::finite_loss() {
  Loss::Value value = setup_.loss->evaluate(batch_, learner_->predict(batch_), stage());
  if (std::isfinite(value.total)) return value;
  fail("the loss is not finite at step {}, on {}; try a lower start_lr{}", state_.step,
       describe_frame(*batch_[0].system, batch_[0].index),
       setup_.what_is_saved ? ". " + setup_.what_is_saved() : "");
}

void Loop::take_step() {
  ranks_->together([&] {
    batch_ = setup_.batches(state_.step);
    Loss::Value loss = finite_loss();
    last_loss_ = loss.total;
    for (std::size_t i = 0; i < batch_.size(); ++i)
      apply_weight(loss.by_frame[i], batch_[i].weight);
    learner_->backpropagate(loss.by_frame);
    setup_.loss->add_penalty(*learner_, stage());
  });
  move_weights();
  ++state_.step;
  if (!setup_.callbacks.empty()) {
    ranks_->together([&] {
      for (const auto& callback : setup_.callbacks) callback->on_step(*learner_, stage());
    });
  }
  if (setup_.average_decay) update_averages(*setup_.average_decay);
}

}  // namespace dpsinter::train
