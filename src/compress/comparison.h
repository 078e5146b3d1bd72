// The evidence that goes with a compressed model: what it gains, and what it costs.
#pragma once

#include <memory>
#include <vector>

#include "engine/engines.h"
#include "measure/errors.h"

namespace dpsinter {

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
  bool on_probes = false;
  std::size_t frames = 0;
  std::size_t atoms = 0;
  double rms_force = 0;  // Of the original, by component.
};

// `systems` have the models' types. If there are none, it measures on probe structures.
Comparison compare(const std::shared_ptr<const Model>& original,
                   const std::shared_ptr<const Model>& compressed, std::vector<System> systems,
                   int threads);

// One that does not warn of full `sel`.
std::unique_ptr<Evaluator> quiet_evaluator(const std::shared_ptr<const Model>& model,
                                           const EngineOptions& options);
// The largest frame, repeated until it fills several batches.
Frame timing_frame(const std::vector<System>& systems);
// On one thread.
double seconds_per_atom(const std::shared_ptr<const Model>& model, bool tables, const Frame& frame);

}  // namespace dpsinter
