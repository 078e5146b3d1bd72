#include "compress/export/trial_frames.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compress/calibration.h"
#include "compress/comparison.h"
#include "core/error.h"
#include "core/log.h"
#include "core/threads.h"
#include "measure/distances.h"
#include "measure/probes.h"

namespace dpsinter {
namespace {

// The interpreter's time and memory go by the number of slots.
constexpr std::size_t tuning_slots = 50'000;
constexpr std::size_t held_out_slots = 150'000;
constexpr std::size_t most_frame_slots = 500'000;
constexpr std::size_t most_dimer_slots = 100'000;

// Takes frames from `pool` until they have this many atoms, and every type that it has.
std::vector<Frame> draw_frames(std::vector<const Frame*>& pool, std::size_t atoms,
                               std::size_t most) {
  std::vector<Frame> drawn;
  std::set<int> seen = {virtual_type};
  std::size_t count = 0;
  for (const Frame*& frame : pool) {
    const auto known = [&](int type) { return seen.contains(type); };
    if ((count >= atoms || drawn.size() >= most) && std::ranges::all_of(frame->types, known))
      continue;
    seen.insert(frame->types.begin(), frame->types.end());
    count += frame->size();
    drawn.push_back(*std::exchange(frame, nullptr));
  }
  std::erase(pool, nullptr);
  return drawn;
}

// Returns the types that it added.
std::set<int> add_frames(const std::vector<System>& systems, TrialFrames& trial) {
  const std::size_t slots = trial.layout.count();
  std::vector<const Frame*> pool = shuffled_frames(systems);
  std::erase_if(pool, [&](const Frame* frame) {
    return frame->real_atoms() == 0 || frame->size() * slots > most_frame_slots;
  });
  std::set<int> types;
  if (pool.empty()) return types;
  const std::vector<Frame> tuning = draw_frames(pool, tuning_slots / slots + 1, pool.size() / 2);
  const std::vector<Frame> rest = draw_frames(pool, held_out_slots / slots + 1, pool.size());
  for (const Frame& frame : tuning) types.insert(frame.types.begin(), frame.types.end());
  std::ranges::copy(tuning, std::back_inserter(trial.tuning));
  std::ranges::copy(rest.empty() ? tuning : rest, std::back_inserter(trial.held_out));
  types.erase(virtual_type);
  return types;
}

void label_frames(Evaluator& truth, TrialFrames& trial) {
  const auto label = [&](Frame& frame) {
    frame.fparam = truth.model().fparam.or_defaults(frame.fparam);
    frame.labels = as_labels(truth.compute(frame));
  };
  for (Frame& frame : trial.tuning) label(frame);
  ErrorSum force;
  for (Frame& frame : trial.held_out) {
    label(frame);
    for (const double component : frame.labels.forces) force.add(component);
  }
  trial.rms_force = force.rmse();
}

}  // namespace

TrialFrames trial_frames(const Model& model, const std::vector<System>& systems, int threads) {
  TrialFrames trial{.layout = program::slots_of(model), .threads = threads};
  const auto shared = std::make_shared<const Model>(model);
  for (const System& system : systems) {  // Says which one lacks a parameter.
    Result unused;
    if (model.fparam.size() + model.aparam.size() > 0 && !system.frames.empty())
      compute_frame(*quiet_evaluator(shared, {.threads = threads, .tables = false}), system, 0,
                    unused);
  }
  const std::size_t types = add_frames(systems, trial).size();
  trial.has_data = types > 0;
  if (!systems.empty() && !trial.has_data) {
    log_warning("no frame has from 1 to {} atoms, so probe structures are used in their place",
                most_frame_slots / trial.layout.count());
  }
  const auto truth =
      quiet_evaluator(shared, {.precision = DType::float64, .threads = threads, .tables = false});
  label_frames(*truth, trial);
  trial.has_probes = types < model.ntypes || trial.rms_force < still_force;
  if (trial.has_probes) {
    add_frames({make_probes(*quiet_evaluator(shared, {.threads = threads}))}, trial);
    label_frames(*truth, trial);
  }
  if (trial.tuning.empty()) fail("its sel is too large for a graph to be checked");
  for (const DimerScan& scan :
       scan_dimers({{.frames = trial.tuning}}, model.ntypes, model.rcut(), 4)) {
    if (2 * trial.dimers.size() * trial.layout.count() > most_dimer_slots) break;
    std::ranges::copy(scan.frames, std::back_inserter(trial.dimers));
  }
  return trial;
}

std::optional<Errors> errors_of(const program::Program& graph, const TrialFrames& trial,
                                const std::vector<Frame>& frames) {
  std::vector<Result> results(frames.size());
  parallel_for(frames.size(), std::min(trial.threads, 4), [&](std::size_t index) {
    results[index] = program::interpret(graph, trial.layout, frames[index]);
  });
  Errors errors;
  for (std::size_t index = 0; index < frames.size(); ++index)
    errors.add(frames[index], frames[index].labels, results[index]);
  return std::isfinite(errors.force.rmse() + errors.energy.rmse()) ? std::optional(errors)
                                                                   : std::nullopt;
}

}  // namespace dpsinter
