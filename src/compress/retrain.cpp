#include "compress/retrain.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compress/channels.h"
#include "compress/neurons.h"
#include "compress/spreads.h"
#include "core/error.h"
#include "core/progress.h"
#include "core/random.h"
#include "measure/distances.h"
#include "train/bias.h"
#include "train/energy_loss.h"
#include "train/schedule.h"

namespace dpsinter {
namespace {

constexpr std::size_t batch_atoms = 96;
constexpr std::size_t batch_dimers = 2;
constexpr double squeezed_share = 0.2;          // Of the frames in a batch,
constexpr double share_of_one_squeezed = 0.01;  // unless there are only a few.
constexpr std::size_t lesson_dimers = 96;
constexpr std::size_t most_whitened_inputs = 600;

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
bool whiten(Model& model, const Lessons& lessons, int threads) {
  if (model.input_size() > most_whitened_inputs ||
      !std::ranges::all_of(model.blocks, train::is_tabulated))
    return false;
  for (std::size_t net = 0; net < model.energy().nets.size(); ++net) {
    const std::vector<Layer>& layers = model.energy().nets[net].layers;
    if (layers.size() < 2 || !layers[0].factor.empty()) return false;
  }
  Calibration calibration(lessons.systems, nullptr, threads);
  const Spreads& spreads = calibration.spreads(model, {.descriptor = true});
  linear::Indices twins;
  for (const auto& twin : twin_rows(model)) twins.push_back(twin[0]);
  const linear::Indices rows = linear::others(twins, model.input_size());
  for (std::size_t net = 0; net < model.energy().nets.size(); ++net) {
    Layer& layer = model.energy().nets[net].layers[0];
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

double mean_square_force(const Frame& frame) {
  double sum = 0;
  for (const double force : frame.labels.forces) sum += force * force;
  return sum / static_cast<double>(std::max<std::size_t>(frame.labels.forces.size(), 1));
}

// Draws batches, in which each atom counts equally unless its frame has unusually large forces.
class Batches {
 public:
  Batches(const Lessons& lessons, std::uint64_t seed)
      : squeezed_(&lessons.squeezed), dimers_(&lessons.dimers), random_({seed}) {
    std::vector<double> squares;
    for (const System& system : lessons.systems) {
      for (std::size_t i = 0; i < system.frames.size(); ++i) {
        frames_.push_back({&system, i});
        squares.push_back(mean_square_force(system.frames[i]));
      }
    }
    std::ranges::sort(squares);
    usual_square_ = std::max(squares[squares.size() / 2], 0.01);
  }

  train::Batch next() {
    const double share = std::min(
        squeezed_share, share_of_one_squeezed * static_cast<double>(squeezed_->frames.size()));
    train::Batch batch;
    for (std::size_t atoms = 0; atoms < batch_atoms; atoms += batch.back().frame().size() + 1) {
      if (share > 0 && random_.uniform() < share) {
        batch.push_back({squeezed_, random_.next() % squeezed_->frames.size()});
      } else {
        batch.push_back(frames_[random_.next() % frames_.size()]);
      }
    }
    for (std::size_t i = 0; i < batch_dimers && !dimers_->frames.empty(); ++i)
      batch.push_back({dimers_, random_.next() % dimers_->frames.size()});
    return batch;
  }

  // The loss took a plain mean over the frames.
  void weigh(const train::Batch& batch, std::vector<train::Sensitivity>& by_frame) const {
    double atoms = 0;
    for (const train::Example& example : batch)
      atoms += static_cast<double>(example.frame().size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Frame& frame = batch[i].frame();
      const double large = batch[i].system == dimers_ ? 0.1 : 10 * usual_square_;
      const double weight = static_cast<double>(batch.size() * frame.size()) / atoms /
                            (1 + mean_square_force(frame) / large);
      train::Sensitivity& by = by_frame[i];
      by.energy *= weight;
      for (const std::span<double> values :
           {std::span<double>(by.virial), std::span(by.forces), std::span(by.atomic_energy)}) {
        for (double& value : values) value *= weight;
      }
    }
  }

 private:
  train::Batch frames_;
  const System* squeezed_;
  const System* dimers_;
  Random random_;
  double usual_square_;
};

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

Lessons prepare_lessons(std::vector<System> systems, const Model& student,
                        train::LabelSource* teacher, System squeezed) {
  Lessons lessons{std::move(systems), {}, {"dimers", student.type_map}};
  require_every_element(student, lessons.systems);
  for (System& system : lessons.systems) {
    if (teacher != nullptr) teacher->label(system);
    for (std::size_t i = 0; i < system.frames.size(); ++i) {
      if (!train::uses(distillation_terms(), system.frames[i].labels))
        fail("{}: it has no labels to train on", describe_frame(system, i));
    }
  }
  if (teacher == nullptr) return lessons;
  lessons.squeezed = std::move(squeezed);
  if (!lessons.squeezed.frames.empty()) teacher->label(lessons.squeezed);
  std::vector<Frame>& dimers = lessons.dimers.frames;
  for (const DimerScan& scan :
       scan_dimers(lessons.systems, student.ntypes, student.rcut(), lesson_dimers))
    dimers.insert(dimers.end(), scan.frames.begin(), scan.frames.end());
  teacher->label(lessons.dimers);
  for (Frame& frame : dimers) frame.labels = {.forces = frame.labels.forces};
  return lessons;
}

Retrained retrain(Model model, const Lessons& lessons, const Objective& objective,
                  const Callbacks& callbacks, const Schedule& schedule, int threads,
                  const std::function<void()>& poll) {
  train::widen_bias(model);
  // Callbacks and penalties expect the model's own arrays.
  const bool whitened =
      callbacks.empty() && objective.penalties.empty() && whiten(model, lessons, threads);
  const auto learner = train::make_cpu_learner(
      std::move(model), {.threads = threads, .trains = [&](const std::string& name) {
                           return !whitened || !name.ends_with(".layer.0.factor");
                         }});
  const train::RateSettings rate{.start = schedule.start_lr,
                                 .stop = schedule.stop_lr,
                                 .cosine = true,
                                 .warmup_steps = std::min<std::size_t>(schedule.steps / 20, 500),
                                 .warmup_factor = 0.01};
  const auto stage = [&](std::size_t step) {
    return train::Stage{step, schedule.steps,
                        train::learning_rate(rate, schedule.steps, step) / rate.start};
  };
  const auto loss = loss_for(objective);
  train::Communicator alone;
  Batches batches(lessons, schedule.seed);
  Progress progress("training", schedule.steps);
  for (const auto& callback : callbacks) callback->on_start(*learner, stage(0));
  for (std::size_t step = 0; step < schedule.steps; ++step) {
    if (poll) poll();
    const train::Batch batch = batches.next();
    train::Loss::Value value = loss->evaluate(batch, learner->predict(batch), stage(step));
    if (!std::isfinite(value.total))
      fail("the loss is not finite at step {}; try a lower start_lr", step);
    batches.weigh(batch, value.by_frame);
    learner->backpropagate(value.by_frame);
    loss->add_penalty(*learner, stage(step));
    learner->update({rate.start * stage(step).decay, 0.9, 0.999, step + 1}, alone);
    for (const auto& callback : callbacks) callback->on_step(*learner, stage(step + 1));
    progress.advance();
  }

  Retrained done{learner->model(), {}};
  for (std::size_t net = 0; whitened && net < done.model.energy().nets.size(); ++net)
    multiply_out(done.model.energy().nets[net].layers[0]);
  const nlohmann::json config = {{"steps", schedule.steps},
                                 {"start_lr", schedule.start_lr},
                                 {"stop_lr", schedule.stop_lr},
                                 {"seed", schedule.seed},
                                 {"labels", objective.distils ? "teacher" : "data"}};
  done.model.history.push_back({"retrain", config.dump()});
  for (const auto& callback : callbacks) callback->save(done.state);
  for (const auto& callback : callbacks) callback->on_end(done.model);
  return done;
}

}  // namespace dpsinter
