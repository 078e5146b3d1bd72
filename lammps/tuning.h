// The keyword max_force_error: when the first model may change, and how its ranks talk.
#pragma once

#include <dpsinter/dpsinter.h>

#include <array>

#include "lammps.h"
#include "lmptype.h"
#include "settings.h"
#include "units.h"

namespace dpsinter_lammps {

// The result refers to the settings' file names.
dpsinter_tuning tuning_for(LAMMPS_NS::LAMMPS* lmp, const TuningSettings& settings);

// This is the box in Å, as the C API takes it.
struct Box {
  Box(const LAMMPS_NS::LAMMPS* lmp, const Units& units);

  std::array<double, 9> vectors{};
  std::array<int, 3> periodic{};
};

class TuningClock {
 public:
  // Call it before every force. It is true for the first force of every tenth step of dynamics.
  // Whatever else that step computes, such as a Monte Carlo trial or a finite difference, then
  // comes from one model.
  bool is_due(const LAMMPS_NS::LAMMPS* lmp);

 private:
  LAMMPS_NS::bigint last_step_ = -1;
  int steps_ = 0;
};

}  // namespace dpsinter_lammps
