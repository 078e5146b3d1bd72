#include "train/task.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "train/adopt.h"
#include "train/energy_loss.h"
#include "train/value_loss.h"

namespace dpsinter::train {

Task::Task(const Job& job, Settings settings, Communicator& ranks, int threads, std::size_t room)
    : job_(job),
      settings_(std::move(settings)),
      ranks_(ranks),
      threads_(threads),
      data_(read_data(settings_, ranks.size(), room)) {}

void Task::require_labels() const {
  if (job_.loss) return;
  const auto& values = settings_.loss.values;
  const std::vector<DataSystem>& systems = data_.training.systems;
  const auto is_used = [&](const DataSystem& system) {
    return settings_.steps == 0 || (values ? uses(*values, system.some_labels())
                                           : uses(settings_.loss, system.some_labels()));
  };
  std::vector<Labels> given;
  for (const DataSystem& system : systems) {
    given.push_back(system.some_labels());
    if (is_used(system)) continue;
    const std::string cause = system.name() + ": it has none of the labels that the loss uses";
    if (!values) fail("{}", cause);
    // DeePMD-kit's examples list systems of both kinds of label, whichever the loss has.
    if (std::ranges::none_of(systems, is_used)) {
      fail("{0}. Its global terms take {1}.npy, and its atomic terms take atomic_{1}.npy", cause,
           values->name);
    }
    log_warning("{}, so its steps teach nothing", cause);
  }
  for (const std::string_view label :
       values ? missing_labels(*values, given) : missing_labels(settings_.loss, given))
    log_warning("the loss has a term for {}, but the training data has none", label);
}

Checkpoint Task::first_state(std::uint64_t seed) {
  Checkpoint state =
      first_checkpoint(settings_, job_.start, data_, job_.labels.get(), seed, threads_);
  state.recipe = job_.recipe;
  require_labels();
  if (job_.labels || job_.prepare) excerpts_ = data_.training.excerpts();
  if (job_.labels && state.step < settings_.steps) {
    squeezed_ = sampling_with(*job_.labels, state.model, excerpts_, {})
                    .squeeze(excerpts_, extra_atoms_for(settings_.steps));
  }
  if (job_.prepare && ranks_.rank() == 0)
    state.model = job_.prepare(std::move(state.model), excerpts_, squeezed_);
  return state;
}

void Task::start(Checkpoint state, std::optional<int> gpu,
                 std::function<std::string()> what_is_saved) {
  const auto& values = settings_.loss.values;
  loss_ = job_.loss;
  if (!loss_)
    loss_ =
        values ? make_value_loss(*values, state.model.head()) : make_energy_loss(settings_.loss);
  seed_ = state.seed;
  removes_offset_ = settings_.refit_bias_at_end.value_or(state.from_scratch && !job_.loss);
  training_.emplace(data_.training, state.seed, state.training);
  data_batch_ = Sampler(*training_).next(ranks_.rank(), ranks_.size());
  if (data_.validation) validation_.emplace(*data_.validation, ~state.seed, state.validation);
  if (job_.labels)
    lessons_.emplace(excerpts_, state.model, job_.labels.get(), std::move(squeezed_));
  if (settings_.loss.repulsion.used()) repulsion_.emplace(data_.training, state.model);
  with_context(settings_.file, [&] {
    Loop::Setup setup{.steps = settings_.steps,
                      .rate = settings_.rate,
                      .optimizer = settings_.optimizer,
                      .max_gradient_norm = settings_.max_gradient_norm,
                      .average_decay = settings_.average_decay,
                      .learner = {settings_.model.precision, threads_, job_.instruction_set,
                                  trainable_arrays(settings_.model, state.model), /*traces=*/false,
                                  settings_.mixed_precision},
                      .gpu = gpu,
                      .batches = [this](std::size_t step) { return next_batch(step); },
                      .loss = repulsion_ ? with_repulsion(loss_, settings_.loss.repulsion) : loss_,
                      .callbacks = job_.callbacks,
                      .should_stop = job_.should_stop,
                      .what_is_saved = std::move(what_is_saved)};
    loop_ = std::make_unique<Loop>(std::move(setup), std::move(state), ranks_);
  });
}

Batch Task::next_batch(std::size_t step) {
  data_batch_ = training_->next(ranks_.rank(), ranks_.size());
  const BatchKey key{seed_, step, ranks_.rank()};
  const Batch batch = lessons_ ? lessons_->mix(data_batch_, key) : data_batch_;
  return repulsion_ ? repulsion_->extend(batch, key) : batch;
}

void Task::add_columns(std::vector<LearningCurve::Column>& columns) const {
  columns.push_back({"rmse", settings_.branch.name});
  for (const std::string& name : loss_->names()) columns.push_back({name, settings_.branch.name});
}

void Task::measure_errors(std::vector<double>& training, std::vector<double>& validation) {
  const auto append = [&](const std::vector<Batch>& batches, std::vector<double>& errors) {
    std::ranges::copy(measure(loop_->learner(), *loss_, batches, loop_->stage()),
                      std::back_inserter(errors));
  };
  std::vector<Batch> batches;
  for (std::size_t i = 0; validation_ && i < settings_.validation_batches; ++i)
    batches.push_back(validation_->next());
  append(batches, validation);
  append({data_batch_}, training);
}

void Task::remove_offset() {
  Checkpoint& state = loop_->snapshot();
  auto& before = state.before_refit;
  for_each_array(std::as_const(state.model),
                 [&](const std::string& name, Role, const Array& array) { before[name] = array; });
  refit_bias(state.model, settings_, data_.training, /*keep_atom_ener=*/true, threads_);
  for_each_array(std::as_const(state.model),
                 [&](const std::string& name, Role, const Array& array) {
                   if (before[name] == array) before.erase(name);
                 });
  loop_->reload();
}

Checkpoint& Task::snapshot() {
  Checkpoint& state = loop_->snapshot();
  if (training_) state.training = training_->position();
  if (validation_) state.validation = validation_->position();
  return state;
}

Checkpoint Task::averaged(const Checkpoint& state) {
  Checkpoint average{.model = loop_->averaged_model(),
                     .step = state.step,
                     .seed = state.seed,
                     .training = state.training,
                     .validation = state.validation};
  if (removes_offset_ && state.step == settings_.steps) {
    log_info("the average of the weights gets a bias of its own");
    refit_bias(average.model, settings_, data_.training, /*keep_atom_ener=*/true, threads_);
  }
  return average;
}

}  // namespace dpsinter::train
