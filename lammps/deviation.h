// A committee's deviation file, model_devi.out, over all ranks.
#pragma once

#include <optional>

#include "committee.h"
#include "table_file.h"
#include "units.h"

namespace dpsinter_lammps {

class DeviationFile {
 public:
  // Only the first rank opens it. With `append` there is no header.
  DeviationFile(LAMMPS_NS::LAMMPS* lmp, DeviationSettings settings, bool append);

  const DeviationSettings& settings() const { return settings_; }

  // Whether the forces that are about to be computed get a line. Those of a Monte Carlo trial or a
  // finite difference belong to no frame of the run.
  bool is_due() const;
  // A run has a line for its first step, even if the run before ended with one for that step.
  void start_run() { last_step_ = -1; }

  // Collective, and fails only at its end. The forces on ghosts must have gone to their owners.
  void write_step(std::span<const Member> committee, const Units& units);

 private:
  std::array<double, 3> virial_columns(std::span<const Member> committee, const Units& units) const;
  std::vector<double> atomic_deviations(std::span<const Member> committee,
                                        const Units& units) const;
  std::array<double, 3> force_columns(const std::vector<double>& own) const;
  std::vector<double> gather_by_id(const std::vector<double>& own) const;

  LAMMPS_NS::LAMMPS* lmp_;
  DeviationSettings settings_;
  std::optional<TableFile> file_;
  LAMMPS_NS::bigint last_step_ = -1;
};

}  // namespace dpsinter_lammps
