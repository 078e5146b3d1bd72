// A model's fparam and aparam, from the input or from LAMMPS's computes and fixes.
#pragma once

#include "committee.h"
#include "fix.h"

namespace dpsinter_lammps {

// Every function is collective, and fails on all ranks or none.
class Parameters {
 public:
  Parameters(LAMMPS_NS::LAMMPS* lmp, const Settings& settings, const Committee& committee);

  // Before the first forces of a run.
  void set_up() const;
  // Reads the sources for the present step.
  void update();

  std::vector<double> fparam;  // Empty if each model is to use its default_fparam.
  std::vector<double> aparam;  // With a row for each ghost.

 private:
  void check(Source& source, const std::string& name, std::size_t size, const Member& model) const;
  void fparam_from_compute();
  void fparam_from_fix();
  void await_first_average(const LAMMPS_NS::Fix& fix);
  void aparam_from_compute();

  LAMMPS_NS::LAMMPS* lmp_;
  Source frame_source_;
  Source atom_source_;
  std::size_t per_frame_;
  std::size_t per_atom_;
  std::vector<double> fparam_start_;
  int fix_with_average_ = -1;  // The serial number of the fix, once it has given an average.
};

}  // namespace dpsinter_lammps
