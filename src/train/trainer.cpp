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
#include "train/energy_loss.h"
#include "train/learning_curve.h"
#include "train/lessons.h"
#include "train/loop.h"
#include "train/repulsion.h"
#include "train/run_folder.h"
#include "train/same_job.h"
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
    log_ranks(ranks_, loop_->learner().info());
    ranks_.together([&] { begin(); });
    const bool stopped = !loop_->run([&] { after_step(); });
    ranks_.together([&] { save(); });
    Outcome outcome{loop_->learner().model(), loop_->step(), stopped};
    ranks_.together([&] {
      for (const auto& callback : job_.callbacks) {
        if (leads() && !stopped) callback->on_end(outcome.model);
      }
    });
    return outcome;
  }

 private:
  bool leads() const { return ranks_.rank() == 0; }

  void require_labels() const {
    if (job_.loss) return;
    std::vector<Labels> given;
    for (const DataSystem& system : data_.training.systems) {
      if (settings_.steps > 0 && !uses(settings_.loss, system.some_labels()))
        fail("{}: it has none of the labels that the loss uses", system.name());
      given.push_back(system.some_labels());
    }
    for (const std::string_view label : missing_labels(settings_.loss, given))
      log_warning("the loss has a term for {}, but the training data has none", label);
  }

  System squeezed_for(const Checkpoint& state) const {
    if (!job_.labels || state.step >= settings_.steps) return {};
    return sampling_with(*job_.labels, state.model, excerpts_, {})
        .squeeze(excerpts_, extra_atoms_for(settings_.steps));
  }

  void prepare() {
    if (job_.on_gpu) gpu_ = choose_gpu(ranks_);
    std::string text = std::to_string(settings_.seed.value_or(std::random_device()()));
    ranks_.broadcast(text, 0);
    ranks_.together([&] {
      if (leads()) folder_.emplace(job_);
    });
    std::string checksum;
    System squeezed;
    ranks_.together([&] {
      data_ = read_data(job_.settings, ranks_.size(), job_.data_memory);
      if (ranks_.size() > 1) checksum = data_checksum(data_);
      Checkpoint state = first_checkpoint(settings_, job_.start, data_, job_.labels.get(),
                                          std::stoull(text), threads_);
      state.recipe = job_.recipe;
      require_labels();
      if (job_.labels || job_.prepare) excerpts_ = data_.training.excerpts();
      squeezed = squeezed_for(state);
      if (!leads()) return;
      if (job_.prepare) state.model = job_.prepare(std::move(state.model), excerpts_, squeezed);
      text = encode_checkpoint(state);
    });
    if (ranks_.size() > 1) require_same_job(job_, checksum, ranks_);
    // Unlike CPUs could have rounded the fitted bias differently.
    ranks_.broadcast(text, 0);
    ranks_.together([&] { start_from(decode_checkpoint(text), std::move(squeezed)); });
  }

  void start_from(Checkpoint state, System squeezed) {
    seed_ = state.seed;
    refits_bias_ = settings_.refit_bias_at_end.value_or(state.from_scratch && !job_.loss);
    if (!state.saved_steps.empty()) kept_step_ = state.saved_steps.back();
    training_.emplace(data_.training, state.seed, state.training);
    if (data_.validation) validation_.emplace(*data_.validation, ~state.seed, state.validation);
    if (job_.labels)
      lessons_.emplace(excerpts_, state.model, job_.labels.get(), std::move(squeezed));
    if (settings_.loss.repulsion.used()) repulsion_.emplace(data_.training, state.model);
    with_context(settings_.file, [&] {
      Loop::Setup setup = loop_setup(state.model);
      loop_ = std::make_unique<Loop>(std::move(setup), std::move(state), ranks_);
    });
  }

  Loop::Setup loop_setup(const Model& model) {
    return {.steps = settings_.steps,
            .rate = settings_.rate,
            .optimizer = settings_.optimizer,
            .max_gradient_norm = settings_.max_gradient_norm,
            .average_decay = settings_.average_decay,
            .learner = {settings_.model.precision, threads_, job_.instruction_set,
                        trainable_arrays(settings_.model, model), /*traces=*/false,
                        settings_.mixed_precision},
            .gpu = gpu_,
            .batches = [this](std::size_t step) { return next_batch(step); },
            .loss = repulsion_ ? with_repulsion(loss_, settings_.loss.repulsion) : loss_,
            .callbacks = job_.callbacks,
            .should_stop = job_.should_stop,
            .what_is_saved = [this] { return what_is_saved(); }};
  }

  Batch next_batch(std::size_t step) {
    data_batch_ = training_->next(ranks_.rank(), ranks_.size());
    const BatchKey key{seed_, step, ranks_.rank()};
    const Batch batch = lessons_ ? lessons_->mix(data_batch_, key) : data_batch_;
    return repulsion_ ? repulsion_->extend(batch, key) : batch;
  }

  std::string what_is_saved() const {
    return kept_step_ ? fmt::format("The checkpoint of step {} is kept", *kept_step_)
                      : "There is no checkpoint yet";
  }

  void open_files(const Model& model) {
    folder_->make_room(loop_->step());
    if (!job_.resolved_file.empty()) write_file(job_.resolved_file, model.training_script);
    if (settings_.display_every == 0) return;
    curve_.emplace(settings_.curve_file, loss_->names(), validation_.has_value());
  }

  void begin() {
    loop_->begin();
    data_batch_ = Sampler(*training_).next(ranks_.rank(), ranks_.size());
    if (!leads()) return;
    const Model model = loop_->learner().model();
    const std::size_t step = loop_->step();
    log_data("training", data_.training);
    if (data_.validation) log_data("validation", *data_.validation);
    log_weights(loop_->learner(), model);
    if (step > 0 && step >= settings_.steps) {
      log_warning("the checkpoint is at step {}; to train further, raise numb_steps", step);
    } else if (step > 0) {
      log_info("going on from step {} of {}", step, settings_.steps);
    }
    open_files(model);
    shown_step_ = step;
    if (job_.start.way != Start::Way::restart) display();
    clock_ = {};
  }

  void after_step() {
    const auto due = [&](std::size_t every) { return every > 0 && loop_->step() % every == 0; };
    const bool last = loop_->step() == settings_.steps;
    if (last && refits_bias_) ranks_.together([&] { remove_offset(); });
    if (due(settings_.display_every) || last) ranks_.together([&] { display(); });
    if (due(settings_.save_every)) ranks_.together([&] { save(); });
  }

  void display() {
    const std::size_t step = loop_->step();
    if (!leads())
      log_info("step {}: rmse {:.2e} on this rank's frames", step, std::sqrt(loop_->last_loss()));
    if (!curve_) return;
    const std::size_t steps = step - std::exchange(shown_step_, step);
    const double seconds = clock_.seconds() / static_cast<double>(std::max<std::size_t>(steps, 1));
    const auto errors_on = [&](const std::vector<Batch>& batches) {
      return measure(loop_->learner(), *loss_, batches, loop_->stage());
    };
    std::vector<Batch> batches;
    for (std::size_t i = 0; validation_ && i < settings_.validation_batches; ++i)
      batches.push_back(validation_->next());
    const std::vector<double> validated =
        batches.empty() ? std::vector<double>() : errors_on(batches);
    const std::string errors =
        curve_->add(step, loop_->rate(), errors_on({data_batch_}), validated);
    const double left = seconds * static_cast<double>(settings_.steps - step);
    log_info("step {} of {}: {}{}", step, settings_.steps, errors,
             steps == 0 ? ""
                        : fmt::format(", {:.2f} ms per step, {} left", 1e3 * seconds,
                                      describe_duration(left)));
    clock_ = {};
  }

  // The last steps leave an offset in all energies that is often their largest error.
  void remove_offset() {
    if (!leads()) return;
    Checkpoint& state = loop_->snapshot();
    auto& before = state.before_refit;
    for_each_array(std::as_const(state.model), [&](const std::string& name, Role,
                                                   const Array& array) { before[name] = array; });
    refit_bias(state.model, settings_, data_.training, /*keep_atom_ener=*/true, threads_);
    for_each_array(std::as_const(state.model),
                   [&](const std::string& name, Role, const Array& array) {
                     if (before[name] == array) before.erase(name);
                   });
    loop_->reload();
  }

  void save_average(const Checkpoint& state) {
    Checkpoint average{.model = loop_->averaged_model(),
                       .step = state.step,
                       .seed = state.seed,
                       .training = state.training,
                       .validation = state.validation};
    if (refits_bias_ && state.step == settings_.steps)
      refit_bias(average.model, settings_, data_.training, /*keep_atom_ener=*/true, threads_);
    folder_->save_average(average);
  }

  void save() {
    if (!leads() || saved_step_ == loop_->step()) return;
    Checkpoint& state = loop_->snapshot();
    state.training = training_->position();
    if (validation_) state.validation = validation_->position();
    if (settings_.average_decay) save_average(state);
    folder_->save(state);
    kept_step_ = saved_step_ = state.step;
    log_debug("saved the checkpoint of step {}", state.step);
  }

  Job job_;  // A copy, since its steps can depend on the data.
  const Settings& settings_;
  Communicator& ranks_;
  int threads_;
  std::optional<int> gpu_;
  std::shared_ptr<const Loss> loss_;
  std::optional<RunFolder> folder_;
  Data data_;
  Systems excerpts_;  // Only a run with a teacher or a recipe has these.
  std::uint64_t seed_ = 0;
  bool refits_bias_ = false;
  std::optional<Sampler> training_, validation_;
  std::optional<Lessons> lessons_;  // Only a run with a teacher has these.
  std::optional<Repulsion> repulsion_;
  std::unique_ptr<Loop> loop_;
  Batch data_batch_;  // The learning curve shows this: the last batch, as the data gave it.
  std::optional<LearningCurve> curve_;
  std::optional<std::size_t> saved_step_;  // This process last saved the checkpoint of this step.
  std::optional<std::size_t> kept_step_;   // This also counts those of the run that it restarted.
  std::size_t shown_step_ = 0;
  Stopwatch clock_;
};

}  // namespace

Outcome train(const Job& job, Communicator& ranks) { return Trainer(job, ranks).run(); }

}  // namespace dpsinter::train
