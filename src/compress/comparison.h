// The evidence that goes with a compressed model: what it gains, and what it costs.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/engines.h"
#include "measure/errors.h"

namespace dpsinter {

// Frames with a smaller RMS force, in eV/Å, are at rest, and show nothing of a model's errors.
inline constexpr double still_force = 1e-2;

struct Comparison {
  // One form of the model, on the CPU engine in its own precision.
  struct Side {
    DType precision = DType::float64;
    double seconds_per_atom = 0;  // On one thread.
    Errors from_original;         // From the original's own embedding, evaluated in float64.
    Errors from_labels;
  };

  Side before;  // The original as it is stored, so with no tables unless it has them.
  Side after;
  std::optional<double> plain_seconds_per_atom;  // Of the original after plain `compress`.
  bool on_probes = false;
  std::size_t frames = 0;
  std::size_t atoms = 0;
  // This is of the original's forces, or of its atoms' values if it gives no energy, by component.
  double rms = 0;
  bool of_values = false;

  double rms_error() const {
    return (of_values ? after.from_original.atomic_values : after.from_original.force).rmse();
  }
};

// `systems` have the models' types. If there are none, it measures on probe structures. `plain`
// is only timed, and may be null.
Comparison compare(const std::shared_ptr<const Model>& original,
                   const std::shared_ptr<const Model>& compressed, std::vector<System> systems,
                   int threads, const std::shared_ptr<const Model>& plain = nullptr);

// One that does not warn of full `sel`.
std::unique_ptr<Evaluator> quiet_evaluator(const std::shared_ptr<const Model>& model,
                                           const EngineOptions& options);
// The largest frame, repeated until it fills several batches.
Frame timing_frame(const std::vector<System>& systems);
// The CPU time of each evaluator, which must have one thread. They take turns, so that a busy
// moment, which slows even CPU time through shared caches, costs all of them alike.
std::vector<double> seconds_per_atom(const std::vector<std::unique_ptr<Evaluator>>& evaluators,
                                     const Frame& frame);

}  // namespace dpsinter
