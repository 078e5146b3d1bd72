// The few frames on which a graph is tried, with the model's own results in float64.
#pragma once

#include "measure/errors.h"
#include "program/interpreter.h"

namespace dpsinter {

struct TrialFrames {
  std::vector<Frame> tuning;    // To choose by.
  std::vector<Frame> held_out;  // To report on. The same, where no others are left.
  std::vector<Frame> dimers;    // With no labels: only for the ranges of values.
  bool has_data = false;
  // They stand in for data, for the elements that it lacks, and for frames that are at rest.
  bool has_probes = false;
  double rms_force = 0;  // Of `held_out`, by component.
  program::SlotLayout layout;
  int threads = 1;
};

// `systems` have the model's types, and may be empty.
TrialFrames trial_frames(const Model& model, const std::vector<System>& systems, int threads);

// With every result rounded to its type. Empty after an overflow.
std::optional<Errors> errors_of(const program::Program& graph, const TrialFrames& trial,
                                const std::vector<Frame>& frames);

}  // namespace dpsinter
