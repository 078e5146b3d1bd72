#include "compress/comparison.h"

#include <algorithm>

#include "core/progress.h"
#include "engine/engines.h"
#include "measure/probes.h"
#include "measure/timing.h"

namespace dpsinter {

std::unique_ptr<Evaluator> quiet_evaluator(const std::shared_ptr<const Model>& model,
                                           const EngineOptions& options) {
  auto evaluator = make_evaluator(model, options);
  evaluator->silence_overflow_warning();
  return evaluator;
}

Frame timing_frame(const std::vector<System>& systems) {
  const Frame* largest = &systems.front().frames.front();
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      if (frame.real_atoms() > largest->real_atoms()) largest = &frame;
    }
  }
  std::array<std::size_t, 3> counts = {1, 1, 1};
  for (int turn = 0; turn < 12 && largest->size() * counts[0] * counts[1] * counts[2] < 384;
       ++turn) {
    if (largest->cell.periodic[turn % 3]) counts[turn % 3] *= 2;
  }
  return replicate(*largest, counts);
}

double seconds_per_atom(const std::shared_ptr<const Model>& model, bool tables,
                        const Frame& frame) {
  const auto evaluator = quiet_evaluator(model, {.threads = 1, .tables = tables});
  return time_steps(*evaluator, frame, 0.25).median /
         static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));
}

Comparison compare(const std::shared_ptr<const Model>& original,
                   const std::shared_ptr<const Model>& compressed, std::vector<System> systems,
                   int threads) {
  Comparison comparison{.on_probes = systems.empty()};
  if (comparison.on_probes)
    systems.push_back(make_probes(*quiet_evaluator(original, {.threads = threads})));

  const bool tabulated = has_tables(*original);
  const auto truth =
      make_evaluator(original, {.precision = DType::float64, .threads = threads, .tables = false});
  if (comparison.on_probes) truth->silence_overflow_warning();
  const auto before = quiet_evaluator(original, {.threads = threads, .tables = tabulated});
  const auto after = quiet_evaluator(compressed, {.threads = threads});
  const bool before_is_truth = !tabulated && before->info().precision == DType::float64;

  for (const System& system : systems) comparison.frames += system.frames.size();
  ErrorSum force;
  Result result;
  Progress progress("measuring the error", comparison.frames);
  for (const System& system : systems) {
    for (std::size_t index = 0; index < system.frames.size(); ++index) {
      const Frame& frame = system.frames[index];
      compute_frame(*truth, system, index, result);
      const Labels expected = as_labels(result);
      const auto record = [&](Comparison::Side& side) {
        side.from_original.add(frame, expected, result);
        side.from_labels.add(frame, frame.labels, result);
      };
      for (std::size_t i = 0; i < result.forces.size(); ++i) {
        if (frame.types[i / 3] != virtual_type) force.add(result.forces[i]);
      }
      if (!before_is_truth) compute_frame(*before, system, index, result);
      record(comparison.before);
      compute_frame(*after, system, index, result);
      record(comparison.after);
      progress.advance();
    }
  }
  comparison.atoms = force.count() / 3;
  comparison.rms_force = force.rmse();

  const Frame frame = timing_frame(systems);
  comparison.before.precision = before->info().precision;
  comparison.before.seconds_per_atom = seconds_per_atom(original, tabulated, frame);
  comparison.after.precision = after->info().precision;
  comparison.after.seconds_per_atom = seconds_per_atom(compressed, true, frame);
  return comparison;
}

}  // namespace dpsinter
