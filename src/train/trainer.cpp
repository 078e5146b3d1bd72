#include "train/trainer.h"

#include <cmath>
#include <random>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/text.h"
#include "train/adopt.h"
#include "train/cuda/choose_gpu.h"
#include "train/cuda/cuda_learner.h"
#include "train/energy_loss.h"
#include "train/learning_curve.h"
#include "train/run_folder.h"
#include "train/same_job.h"
#include "train/schedule.h"
#include "train/summary.h"

namespace dpsinter::train {
namespace {

class Trainer {
 public:
  Trainer(const Job& job, Communicator& ranks)
      : job_(job),
        settings_(job_.settings),
        ranks_(ranks),
        threads_(job.threads > 0 ? job.threads : threads_of_rank(ranks)),
        loss_(job.loss ? job.loss : make_energy_loss(settings_.loss)) {}

  Outcome run() {
    prepare();
    log_ranks(ranks_, learner_->info());
    ranks_.together([&] { begin(); });
    Progress progress("training", settings_.steps - std::min(state_.step, settings_.steps));
    bool stopped = false;
    while (state_.step < settings_.steps) {
      stopped = should_stop();
      if (stopped) break;
      step();
      progress.advance();
      const auto due = [&](std::size_t every) { return every > 0 && state_.step % every == 0; };
      const bool last = state_.step == settings_.steps;
      if (last && settings_.refit_bias_at_end.value_or(state_.from_scratch && !job_.loss))
        ranks_.together([&] { remove_offset(); });
      if (due(settings_.display_every) || last) ranks_.together([&] { display(); });
      if (due(settings_.save_every)) ranks_.together([&] { save(); });
    }
    ranks_.together([&] { save(); });
    Outcome outcome{learner_->model(), state_.step, stopped};
    ranks_.together([&] {
      for (const auto& callback : job_.callbacks) {
        if (leads() && !stopped) callback->on_end(outcome.model);
      }
    });
    return outcome;
  }

 private:
  bool leads() const { return ranks_.rank() == 0; }
  double rate() const { return learning_rate(settings_.rate, settings_.steps, state_.step); }
  Stage stage() const { return {state_.step, settings_.steps, rate() / settings_.rate.start}; }

  void require_labels() const {
    for (const System& system : data_.training.systems) {
      const auto used = [&](const Frame& frame) { return uses(settings_.loss, frame.labels); };
      if (job_.loss || settings_.steps == 0 || std::ranges::any_of(system.frames, used)) continue;
      fail("{}: it has none of the labels that the loss uses", system.name);
    }
    if (job_.loss) return;
    for (const std::string_view label : missing_labels(settings_.loss, data_.training.systems))
      log_warning("the loss has a term for {}, but the training data has none", label);
  }

  void make_learner() {
    const LearnerOptions options{settings_.model.precision, threads_, job_.instruction_set,
                                 trainable_arrays(settings_.model, state_.model)};
    learner_.reset();
    if (gpu_) cuda::require_covered(state_.model);
    learner_ = gpu_ ? make_cuda_learner(state_.model, options, cuda::place_on_gpu(gpu_))
                    : make_cpu_learner(state_.model, options);
    for (const std::string& name : learner_->names()) {
      if (const auto found = state_.first_moments.find(name); found != state_.first_moments.end())
        learner_->write(Slot::first_moment, name, found->second.values);
      if (const auto found = state_.second_moments.find(name); found != state_.second_moments.end())
        learner_->write(Slot::second_moment, name, found->second.values);
    }
    if (learner_->names().empty()) fail("nothing in the model is trainable");
  }

  void prepare() {
    if (job_.on_gpu) gpu_ = choose_gpu(ranks_);
    std::string text = std::to_string(settings_.seed.value_or(std::random_device()()));
    ranks_.broadcast(text, 0);
    ranks_.together([&] {
      if (leads()) folder_.emplace(job_);
    });
    std::string checksum;
    ranks_.together([&] {
      data_ = read_data(job_.settings, ranks_.size());
      if (ranks_.size() > 1) checksum = data_checksum(data_);
      state_ = first_checkpoint(settings_, job_.start, data_, job_.labels.get(), std::stoull(text),
                                threads_);
      state_.recipe = job_.recipe;
      require_labels();
      if (leads() && job_.prepare)
        state_.model = job_.prepare(std::move(state_.model), data_.training);
      if (leads()) text = encode_checkpoint(state_);
    });
    if (ranks_.size() > 1) require_same_job(job_, checksum, ranks_);
    // Unlike CPUs could have rounded the fitted bias differently.
    ranks_.broadcast(text, 0);
    ranks_.together([&] {
      state_ = decode_checkpoint(text);
      with_context(settings_.file, [&] { make_learner(); });
      training_.emplace(data_.training, state_.seed, state_.training);
      if (data_.validation) validation_.emplace(*data_.validation, ~state_.seed, state_.validation);
    });
  }

  void open_files() {
    folder_->make_room(state_.step);
    if (!job_.resolved_file.empty()) write_file(job_.resolved_file, state_.model.training_script);
    if (settings_.display_every == 0) return;
    curve_.emplace(settings_.curve_file, loss_->names(), validation_.has_value());
  }

  void begin() {
    for (const auto& callback : job_.callbacks) {
      callback->restore(state_.callbacks);
      callback->on_start(*learner_, stage());
    }
    batch_ = Sampler(*training_).next(ranks_.rank(), ranks_.size());
    if (!leads()) return;
    log_data("training", data_.training);
    if (data_.validation) log_data("validation", *data_.validation);
    log_weights(*learner_, state_.model);
    if (state_.step > 0 && state_.step >= settings_.steps) {
      log_warning("the checkpoint is at step {}; to train further, raise numb_steps", state_.step);
    } else if (state_.step > 0) {
      log_info("going on from step {} of {}", state_.step, settings_.steps);
    }
    open_files();
    shown_step_ = state_.step;
    if (job_.start.way != Start::Way::restart) display();
    clock_ = {};
  }

  bool should_stop() {
    std::array<float, 1> votes = {job_.should_stop && job_.should_stop() ? 1.0F : 0.0F};
    ranks_.sum(votes);
    return votes[0] > 0;
  }

  Loss::Value finite_loss() {
    Loss::Value value = loss_->evaluate(batch_, learner_->predict(batch_), stage());
    if (std::isfinite(value.total)) return value;
    fail("the loss is not finite at step {}, on {}; try a lower start_lr. {}", state_.step,
         describe_frame(*batch_[0].system, batch_[0].index),
         state_.saved_steps.empty()
             ? "There is no checkpoint yet"
             : fmt::format("The checkpoint of step {} is kept", state_.saved_steps.back()));
  }

  void step() {
    ranks_.together([&] {
      batch_ = training_->next(ranks_.rank(), ranks_.size());
      const Loss::Value loss = finite_loss();
      last_loss_ = loss.total;
      learner_->backpropagate(loss.by_frame);
      loss_->add_penalty(*learner_, stage());
    });
    const double scale = std::pow(ranks_.size(), settings_.rate.rank_power);
    learner_->update({scale * rate(), settings_.beta1, settings_.beta2, ++state_.adam_steps,
                      settings_.max_gradient_norm},
                     ranks_);
    ++state_.step;
    if (job_.callbacks.empty()) return;
    ranks_.together([&] {
      for (const auto& callback : job_.callbacks) callback->on_step(*learner_, stage());
    });
  }

  void display() {
    if (!leads())
      log_info("step {}: rmse {:.2e} on this rank's frames", state_.step, std::sqrt(last_loss_));
    if (!curve_) return;
    const std::size_t steps = state_.step - std::exchange(shown_step_, state_.step);
    const double seconds = clock_.seconds() / static_cast<double>(std::max<std::size_t>(steps, 1));
    std::vector<Batch> batches;
    for (std::size_t i = 0; validation_ && i < settings_.validation_batches; ++i)
      batches.push_back(validation_->next());
    const std::vector<double> validated =
        batches.empty() ? std::vector<double>() : measure(*learner_, *loss_, batches, stage());
    const std::string errors =
        curve_->add(state_.step, rate(), measure(*learner_, *loss_, {batch_}, stage()), validated);
    const double left = seconds * static_cast<double>(settings_.steps - state_.step);
    log_info("step {} of {}: {}{}", state_.step, settings_.steps, errors,
             steps == 0 ? ""
                        : fmt::format(", {:.2f} ms per step, {} left", 1e3 * seconds,
                                      describe_duration(left)));
    clock_ = {};
  }

  void collect_state() {
    state_.model = learner_->model();
    for (const std::string& name : learner_->names()) {
      state_.first_moments[name] = learner_->read(Slot::first_moment, name);
      state_.second_moments[name] = learner_->read(Slot::second_moment, name);
    }
    for (const auto& callback : job_.callbacks) callback->save(state_.callbacks);
    state_.training = training_->position();
    if (validation_) state_.validation = validation_->position();
  }

  // The last steps leave an offset in all energies that is often their largest error.
  void remove_offset() {
    if (!leads()) return;
    finite_loss();
    collect_state();
    auto& before = state_.before_refit;
    for_each_array(std::as_const(state_.model), [&](const std::string& name, Role,
                                                    const Array& array) { before[name] = array; });
    refit_bias(state_.model, settings_, data_.training, /*keep_atom_ener=*/true, threads_);
    for_each_array(std::as_const(state_.model),
                   [&](const std::string& name, Role, const Array& array) {
                     if (before[name] == array) before.erase(name);
                   });
    make_learner();
  }

  // Weights that have just blown up must not replace good ones.
  void save() {
    if (!leads() || saved_step_ == state_.step) return;
    finite_loss();
    collect_state();
    folder_->save(state_);
    saved_step_ = state_.step;
    log_debug("saved the checkpoint of step {}", state_.step);
  }

  Job job_;  // A copy, since its steps can depend on the data.
  const Settings& settings_;
  Communicator& ranks_;
  int threads_;
  std::optional<int> gpu_;
  std::shared_ptr<const Loss> loss_;
  std::optional<RunFolder> folder_;
  Data data_;
  Checkpoint state_;  // Its model, moments and positions are those of the last collect_state().
  std::unique_ptr<Learner> learner_;
  std::optional<Sampler> training_, validation_;
  Batch batch_;
  std::optional<LearningCurve> curve_;
  std::optional<std::size_t> saved_step_;
  std::size_t shown_step_ = 0;
  double last_loss_ = 0;
  Stopwatch clock_;
};

}  // namespace

Outcome train(const Job& job, Communicator& ranks) { return Trainer(job, ranks).run(); }

}  // namespace dpsinter::train
