#include "train/trainer.h"

#include <cmath>
#include <random>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/text.h"
#include "train/cuda/choose_gpu.h"
#include "train/run_folder.h"
#include "train/same_job.h"
#include "train/summary.h"
#include "train/task_group.h"

namespace dpsinter::train {
namespace {

class Trainer {
 public:
  Trainer(const Job& job, Communicator& ranks)
      : job_(job),
        settings_(job_.settings),
        ranks_(ranks),
        threads_(job.threads > 0 ? job.threads : threads_of_rank(ranks)) {}

  Outcome run() {
    prepare();
    log_ranks(ranks_, first_loop().learner().info());
    ranks_.together([&] { begin(); });
    const bool stopped = !take_steps();
    ranks_.together([&] { save(); });
    Outcome outcome{first_loop().learner().model(), step_, stopped};
    ranks_.together([&] {
      for (const auto& callback : job_.callbacks) {
        if (leads() && !stopped) callback->on_end(outcome.model);
      }
    });
    return outcome;
  }

 private:
  bool leads() const { return ranks_.rank() == 0; }
  std::deque<Task>& tasks() { return group_->tasks(); }
  Loop& first_loop() { return tasks()[0].loop(); }

  void prepare() {
    const std::optional<int> gpu = job_.on_gpu ? std::optional(choose_gpu(ranks_)) : std::nullopt;
    std::string seed = std::to_string(settings_.seed.value_or(std::random_device()()));
    ranks_.broadcast(seed, 0);
    ranks_.together([&] {
      if (leads()) folder_.emplace(job_);
    });
    std::string checksum;
    std::vector<std::string> states;
    ranks_.together([&] {
      group_ = std::make_unique<TaskGroup>(job_, ranks_, threads_);
      set_steps(job_.settings, static_cast<double>(tasks()[0].settings().steps));
      for (const Task& task : tasks())
        checksum += ranks_.size() > 1 ? data_checksum(task.data()) : "";
      for (const Checkpoint& state : group_->first_states(std::stoull(seed)))
        states.push_back(leads() ? encode_checkpoint(state) : "");
    });
    if (ranks_.size() > 1) require_same_job(job_, checksum, ranks_);
    for (std::size_t task = 0; task < states.size(); ++task) {
      // Unlike CPUs could have rounded the fitted bias differently.
      ranks_.broadcast(states[task], 0);
      ranks_.together([&] {
        Checkpoint state = decode_checkpoint(std::exchange(states[task], {}));
        if (task == 0) take_note_of(state);
        tasks()[task].start(std::move(state), gpu, [this] { return what_is_saved(); });
      });
    }
  }

  void take_note_of(const Checkpoint& state) {
    seed_ = state.seed;
    shown_step_ = step_ = state.step;
    if (!state.saved_steps.empty()) kept_step_ = state.saved_steps.back();
  }

  std::string what_is_saved() const {
    return kept_step_ ? fmt::format("The checkpoint of step {} is kept", *kept_step_)
                      : "There is no checkpoint yet";
  }

  void open_files() {
    folder_->make_room(step_);
    if (!job_.resolved_file.empty()) {
      write_file(job_.resolved_file, settings_.tasks.empty()
                                         ? first_loop().learner().model().training_script
                                         : settings_.resolved);
    }
    if (settings_.display_every == 0) return;
    std::vector<LearningCurve::Column> columns;
    for (const Task& task : tasks()) {
      task.add_columns(columns);
      validates_ |= task.data().validation.has_value();
    }
    curve_.emplace(settings_.curve_file, std::move(columns), validates_);
  }

  void begin() {
    for (const Task& task : tasks()) task.loop().begin();
    if (!leads()) return;
    for (const Task& task : tasks()) {
      if (!settings_.tasks.empty()) log_info("the head {}:", task.settings().branch.name);
      log_data("training", task.data().training);
      if (const auto& validation = task.data().validation) log_data("validation", *validation);
      log_weights(task.loop().learner(), task.loop().learner().model());
    }
    if (step_ > 0 && step_ >= settings_.steps) {
      log_warning("the checkpoint is at step {}; to train further, raise numb_steps", step_);
    } else if (step_ > 0) {
      log_info("going on from step {} of {}", step_, settings_.steps);
    }
    open_files();
    if (job_.start.way != Start::Way::restart) display();
    clock_ = {};
  }

  // Returns false if the run was stopped.
  bool take_steps() {
    const auto due = [&](std::size_t every) { return every > 0 && step_ % every == 0; };
    Progress progress("training", settings_.steps - std::min(step_, settings_.steps));
    while (step_ < settings_.steps) {
      if (!group_->advance(group_->choose(seed_, step_), step_)) return false;
      progress.advance();
      const bool last = ++step_ == settings_.steps;
      if (last) ranks_.together([&] { remove_offsets(); });
      if (due(settings_.display_every) || last) ranks_.together([&] { display(); });
      if (due(settings_.save_every)) ranks_.together([&] { save(); });
    }
    return true;
  }

  void display() {
    if (!leads())
      log_info("step {}: rmse {:.2e} on this rank's frames", step_,
               std::sqrt(first_loop().last_loss()));
    if (!curve_) return;
    const std::size_t steps = step_ - std::exchange(shown_step_, step_);
    const double seconds = clock_.seconds() / static_cast<double>(std::max<std::size_t>(steps, 1));
    group_->catch_up(step_);
    std::vector<double> training;
    std::vector<double> validation;
    for (Task& task : tasks()) task.measure_errors(training, validation);
    if (!validates_) validation.clear();
    const std::string errors = curve_->add(step_, first_loop().rate(), training, validation);
    const double left = seconds * static_cast<double>(settings_.steps - step_);
    log_info("step {} of {}: {}{}", step_, settings_.steps, errors,
             steps == 0 ? ""
                        : fmt::format(", {:.2f} ms per step, {} left", 1e3 * seconds,
                                      describe_duration(left)));
    clock_ = {};
  }

  void remove_offsets() {
    group_->catch_up(step_);
    for (Task& task : tasks()) {
      if (leads() && task.removes_offset()) task.remove_offset();
    }
  }

  void save() {
    if (!leads() || saved_step_ == step_) return;
    group_->catch_up(step_);
    std::vector<Checkpoint*> states;
    std::deque<Checkpoint> averages;
    std::vector<Checkpoint*> averaged;
    for (Task& task : tasks()) {
      states.push_back(&task.snapshot());
      if (settings_.average_decay)
        averaged.push_back(&averages.emplace_back(task.averaged(*states.back())));
    }
    if (!averaged.empty()) folder_->save_average(averaged);
    folder_->save(states);
    kept_step_ = saved_step_ = step_;
    log_debug("saved the checkpoint of step {}", step_);
  }

  Job job_;  // A copy, since its steps can depend on the data.
  const Settings& settings_;
  Communicator& ranks_;
  int threads_;
  std::optional<RunFolder> folder_;
  std::unique_ptr<TaskGroup> group_;
  std::uint64_t seed_ = 0;
  std::size_t step_ = 0;
  std::optional<LearningCurve> curve_;
  bool validates_ = false;
  std::optional<std::size_t> saved_step_;  // This process last saved the checkpoint of this step.
  std::optional<std::size_t> kept_step_;   // This also counts those of the run that it restarted.
  std::size_t shown_step_ = 0;
  Stopwatch clock_;
};

}  // namespace

Outcome train(const Job& job, Communicator& ranks) { return Trainer(job, ranks).run(); }

}  // namespace dpsinter::train
