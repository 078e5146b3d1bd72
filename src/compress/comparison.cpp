#include "compress/comparison.h"

#include <algorithm>
#include <cmath>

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

std::vector<double> seconds_per_atom(const std::vector<std::unique_ptr<Evaluator>>& evaluators,
                                     const Frame& frame) {
  constexpr std::size_t most_turns = 6;
  constexpr double turn_seconds = 0.03;
  // A model whose one step is longer than a turn gets fewer turns.
  constexpr double most_seconds = 0.25;
  const auto atoms = static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));
  std::vector<double> seconds(evaluators.size(), HUGE_VAL);
  std::vector<double> spent(evaluators.size());
  for (std::size_t turn = 0; turn < most_turns; ++turn) {
    for (std::size_t i = 0; i < evaluators.size(); ++i) {
      if (spent[i] > most_seconds) continue;
      const Timing timing = time_steps(*evaluators[i], frame, turn_seconds);
      seconds[i] = std::min(seconds[i], timing.median / atoms);
      spent[i] += timing.median * static_cast<double>(timing.steps);
    }
  }
  return seconds;
}

Comparison compare(const std::shared_ptr<const Model>& original,
                   const std::shared_ptr<const Model>& compressed, std::vector<System> systems,
                   int threads, const std::shared_ptr<const Model>& plain) {
  const Head& head = original->head();
  const Request request = request_for(*original);
  Comparison comparison{.on_probes = systems.empty(), .of_values = request.values};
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
  ErrorSum size;
  Result result;
  Progress progress("measuring the error", comparison.frames);
  for (const System& system : systems) {
    for (std::size_t index = 0; index < system.frames.size(); ++index) {
      const Frame& frame = system.frames[index];
      compute_frame(*truth, system, index, result, request);
      const Labels expected = as_labels(result);
      const auto record = [&](Comparison::Side& side) {
        side.from_original.add(head, frame, expected, result);
        side.from_labels.add(head, frame, frame.labels, result);
      };
      add_sizes(head, frame, result, size);
      if (!before_is_truth) compute_frame(*before, system, index, result, request);
      record(comparison.before);
      compute_frame(*after, system, index, result, request);
      record(comparison.after);
      progress.advance();
    }
  }
  comparison.atoms = size.count() / (request.values ? head.width : 3);
  comparison.rms = size.rmse();

  std::vector<std::unique_ptr<Evaluator>> timed;
  timed.push_back(quiet_evaluator(original, {.threads = 1, .tables = tabulated}));
  timed.push_back(quiet_evaluator(compressed, {.threads = 1}));
  if (plain) timed.push_back(quiet_evaluator(plain, {.threads = 1}));
  const std::vector<double> seconds = seconds_per_atom(timed, timing_frame(systems));
  comparison.before.precision = before->info().precision;
  comparison.before.seconds_per_atom = seconds[0];
  comparison.after.precision = after->info().precision;
  comparison.after.seconds_per_atom = seconds[1];
  if (plain) comparison.plain_seconds_per_atom = seconds[2];
  return comparison;
}

}  // namespace dpsinter
