// Measuring how fast an evaluator is, and how fast the core could be.
#pragma once

#include <array>
#include <cstddef>

#include "engine/evaluator.h"

namespace dpsinter {

// In seconds for one step: neighbour search, energy, forces and virial.
struct Timing {
  double first = 0;  // Includes packing weights and building tables.
  double median = 0;
  double best = 0;
  std::size_t steps = 0;
  // On one CPU thread, `median` and `best` are that thread's CPU time, which other programs do not
  // add to. Several threads and a GPU work at once and wait for each other, so they get the time on
  // the clock.
  bool cpu_time = false;
  // Operations per second of one thread inside the fitting nets, in the best step. Zero if the
  // engine does not say.
  double fitting_rate = 0;
  // These are the shares of the threads' time that each stage took, in the order of `stage_names`.
  // They are zero if the engine does not say.
  std::array<double, stage_names.size()> stage_shares{};
};

// Steps for about `seconds`, and at least once, after a first step that does not count.
Timing time_steps(Evaluator& evaluator, const Frame& frame, double seconds);

// Operations per second of one core that does nothing but multiply-adds in registers.
double measure_peak_rate(const EngineInfo& engine);

// The most memory that this process has held, in bytes.
std::size_t peak_memory();

}  // namespace dpsinter
