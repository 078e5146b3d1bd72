#include "compress/retrain.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compress/channels.h"
#include "compress/neurons.h"
#include "compress/spreads.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/model_paths.h"
#include "train/bias.h"
#include "train/energy_loss.h"
#include "train/loop.h"

namespace dpsinter {
namespace {

// Whitening costs the square of the inputs in every step, so wider descriptors go without.
constexpr std::size_t most_whitened_inputs = 600;
// These take some seconds, against milliseconds for writing a checkpoint.
constexpr std::size_t steps_between_checkpoints = 5000;

class Penalized final : public train::Loss {
 public:
  explicit Penalized(const Objective& objective)
      : terms_(train::make_energy_loss(objective.terms)), penalties_(objective.penalties) {}

  std::vector<std::string> names() const override { return terms_->names(); }
  Value evaluate(const train::Batch& batch, std::span<const Result> predicted,
                 const train::Stage& stage) const override {
    return terms_->evaluate(batch, predicted, stage);
  }
  void add_penalty(train::Learner& learner, const train::Stage& stage) const override {
    for (const auto& penalty : penalties_) penalty(learner, stage);
  }

 private:
  std::unique_ptr<train::Loss> terms_;
  decltype(Objective::penalties) penalties_;
};

// A reduced descriptor's entries are correlated, and differ in size by orders of magnitude. Adam
// gets far further with a fixed factor before the first layer that undoes that.
bool whiten(Model& model, const Systems& systems, int threads) {
  if (model.input_size() > most_whitened_inputs ||
      !std::ranges::all_of(model.blocks, train::is_tabulated))
    return false;
  for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
    const std::vector<Layer>& layers = model.head().nets[net].layers;
    if (layers.size() < 2 || !layers[0].factor.empty()) return false;
  }
  Calibration calibration(systems, nullptr, threads);
  const Spreads& spreads = calibration.spreads(model, {.descriptor = true});
  linear::Indices twins;
  for (const auto& twin : twin_rows(model)) twins.push_back(twin[0]);
  const linear::Indices rows = linear::others(twins, model.input_size());
  for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
    Layer& layer = model.head().nets[net].layers[0];
    merge_twins(layer.weight, twin_rows(model));
    const linear::Basis basis = linear::whitening(
        spreads.of_net(Spreads::Place::input, 0, net, /*about_zero=*/true).variation(rows, rows));
    linear::Matrix factor =
        linear::Matrix::Zero(linear::index(model.input_size()), linear::index(rows.size()));
    factor(rows, Eigen::all) = basis.encode;
    const DType dtype = layer.weight.dtype;
    const linear::Matrix weight = linear::to_matrix(take(layer.weight, rows));
    layer.factor = linear::to_array(factor, dtype);
    layer.weight = linear::to_array(linear::product(basis.decode, weight), dtype);
  }
  return true;
}

// All ranks start from the first rank's state, since unlike CPUs round differently.
train::Checkpoint first_state(Model model, const RunControl& control) {
  train::Communicator& ranks = *control.ranks;
  train::Checkpoint state{.model = std::move(model), .recipe = control.job};
  ranks.together([&] {
    if (ranks.rank() > 0) return;
    std::optional<train::Checkpoint> saved = saved_run(control);
    if (!saved) return;
    state = std::move(*saved);
    log_info("going on from step {}, in {}", state.step, control.checkpoint.string());
  });
  if (ranks.size() == 1) return state;
  std::string bytes = train::encode_checkpoint(state);
  ranks.broadcast(bytes, 0);
  return train::decode_checkpoint(bytes);
}

train::RateSettings rate_of(const Schedule& schedule) {
  return {.start = schedule.start_lr,
          .stop = schedule.stop_lr,
          .cosine = true,
          .warmup_steps = std::min<std::size_t>(schedule.steps / 20, 500),
          .warmup_factor = 0.01};
}

// Runs the loop to its end, and keeps the checkpoint up to date if there is one.
void run_to_end(train::Loop& loop, const RunControl& control) {
  train::Communicator& ranks = *control.ranks;
  const auto save = [&] {
    if (control.checkpoint.empty()) return;
    ranks.together([&] {
      if (ranks.rank() == 0) write_file(control.checkpoint, encode_checkpoint(loop.snapshot()));
    });
  };
  ranks.together([&] { loop.begin(); });
  const bool finished = loop.run([&] {
    if (loop.step() % steps_between_checkpoints == 0) save();
  });
  save();
  ranks.together([&] {
    if (finished) return;
    if (control.checkpoint.empty()) fail("interrupted");
    fail("interrupted at step {}; to go on from {}, give the same command again", loop.step(),
         control.checkpoint.string());
  });
}

Step retrain_step(const Schedule& schedule, const Objective& objective) {
  const nlohmann::json config = {{"steps", schedule.steps},
                                 {"start_lr", schedule.start_lr},
                                 {"stop_lr", schedule.stop_lr},
                                 {"seed", schedule.seed},
                                 {"labels", objective.distils ? "teacher" : "data"}};
  return {"retrain", config.dump()};
}

}  // namespace

train::LossSettings distillation_terms() {
  return {.energy = {3000, 3000},
          .force = {1000, 1000},
          .virial = {100, 100},
          .atomic_energy = {100, 100},
          .intensive = true};
}

std::shared_ptr<train::LabelSource> teacher_from(Model model, int threads) {
  auto evaluator = make_evaluator(std::make_shared<const Model>(std::move(model)),
                                  {.precision = DType::float64, .threads = threads});
  evaluator->silence_overflow_warning();
  return train::make_teacher(std::move(evaluator));
}

std::shared_ptr<const train::Loss> loss_for(const Objective& objective) {
  return std::make_shared<Penalized>(objective);
}

std::optional<train::Checkpoint> saved_run(const RunControl& control) {
  if (std::error_code unknown; !std::filesystem::exists(control.checkpoint, unknown))
    return std::nullopt;
  const auto refuse = [&](std::string_view reason) {
    fail("{}: {}; remove it, or give --checkpoint another name", control.checkpoint.string(),
         reason);
  };
  if (!is_dps_checkpoint(control.checkpoint)) refuse("it is not a checkpoint");
  train::Checkpoint saved = train::read_checkpoint(control.checkpoint);
  if (saved.recipe != control.job) refuse("it is from a run with another model, recipe or frames");
  return saved;
}

void label_for_training(Systems& systems, const Model& student, train::LabelSource* teacher) {
  require_every_element(student, systems);
  for (System& system : systems) {
    if (teacher != nullptr) teacher->label(system);
    for (std::size_t i = 0; i < system.frames.size(); ++i) {
      if (!train::uses(distillation_terms(), system.frames[i].labels))
        fail("{}: it has no labels to train on", describe_frame(system, i));
    }
  }
}

Retrained retrain(Model model, const train::Lessons& lessons, const Objective& objective,
                  const Callbacks& callbacks, const Schedule& schedule, int threads,
                  const RunControl& control) {
  train::Communicator& ranks = *control.ranks;
  train::widen_bias(model);
  // Callbacks and penalties expect the model's own arrays.
  const bool whitened =
      callbacks.empty() && objective.penalties.empty() && whiten(model, lessons.data(), threads);
  const auto trains = [&](const std::string& name) {
    return !whitened || !name.ends_with(".layer.0.factor");
  };
  const auto batches = [&](std::size_t step) {
    return lessons.draw({schedule.seed, step, ranks.rank()});
  };
  const train::Loop::Setup setup{.steps = schedule.steps,
                                 .rate = rate_of(schedule),
                                 .learner = {.threads = threads, .trains = trains},
                                 .gpu = control.gpu,
                                 .batches = batches,
                                 .loss = loss_for(objective),
                                 .callbacks = callbacks,
                                 .should_stop = control.should_stop};
  train::Checkpoint state = first_state(std::move(model), control);
  std::unique_ptr<train::Loop> loop;
  ranks.together([&] { loop = std::make_unique<train::Loop>(setup, std::move(state), ranks); });
  run_to_end(*loop, control);

  Retrained done{loop->learner().model(), {}};
  if (whitened) {
    for (Network& net : done.model.head().nets) multiply_out(net.layers[0]);
  }
  done.model.history.push_back(retrain_step(schedule, objective));
  for (const auto& callback : callbacks) callback->save(done.state);
  for (const auto& callback : callbacks) callback->on_end(done.model);
  return done;
}

}  // namespace dpsinter
