// A committee's deviation file, model_devi.out, over all ranks.
#pragma once

#include <cstdio>

#include "committee.h"
#include "units.h"

namespace dpsinter_lammps {

class DeviationFile {
 public:
  // Only the first rank opens it. With `append` there is no header.
  DeviationFile(LAMMPS_NS::LAMMPS* lmp, DeviationSettings settings, bool append);

  const DeviationSettings& settings() const { return settings_; }

  // Collective, and fails only at its end. The forces on ghosts must have gone to their owners.
  void write_step(const Committee& committee, const Units& units);

 private:
  std::array<double, 3> virial_columns(const Committee& committee, const Units& units) const;
  std::vector<double> atomic_deviations(const Committee& committee, const Units& units) const;
  std::array<double, 3> force_columns(const std::vector<double>& own) const;
  std::vector<double> gather_by_id(const std::vector<double>& own) const;
  void write(const std::string& line) const;

  LAMMPS_NS::LAMMPS* lmp_;
  DeviationSettings settings_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace dpsinter_lammps
