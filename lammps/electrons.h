// The electron temperatures of `fix ttm`.
#pragma once

#include <array>
#include <vector>

#include "fix.h"

namespace dpsinter_lammps {

class Electrons {
 public:
  // Collective.
  Electrons(LAMMPS_NS::LAMMPS* lmp, LAMMPS_NS::Fix& fix);

  double mean_temperature() const;  // Over the cells that are not at zero.
  double temperature_at(const double* position) const;

 private:
  LAMMPS_NS::LAMMPS* lmp_;
  std::array<std::size_t, 3> cells_{};
  std::vector<double> temperatures_;  // [z][y][x]
};

}  // namespace dpsinter_lammps
