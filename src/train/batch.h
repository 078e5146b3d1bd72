// The frames of one step, and what a loss makes of the predictions for them.
#pragma once

#include <array>
#include <vector>

#include "systems/frame.h"

namespace dpsinter::train {

struct Example {
  const System* system;
  std::size_t index;

  const Frame& frame() const { return system->frames[index]; }
};

using Batch = std::vector<Example>;

// The loss's derivative by each prediction for one frame.
struct Sensitivity {
  explicit Sensitivity(std::size_t atoms) : forces(3 * atoms), atomic_energy(atoms) {}

  double energy = 0;
  std::array<double, 9> virial{};
  std::vector<double> forces;
  std::vector<double> atomic_energy;
};

}  // namespace dpsinter::train
