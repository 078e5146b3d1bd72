// The compute style `deeptensor/atom`.
#pragma once

#include "compute.h"
#include "value_model.h"

namespace dpsinter_lammps {

class TensorCompute final : public LAMMPS_NS::Compute {
 public:
  TensorCompute(LAMMPS_NS::LAMMPS* host, int count, char** words);

  void init() override;
  void compute_peratom() override;

 private:
  ValueModel model_;
  std::vector<std::string> elements_;  // The command may name the types.
  std::string shown_types_;
  std::vector<double> values_;
  std::vector<double*> rows_;
};

}  // namespace dpsinter_lammps
