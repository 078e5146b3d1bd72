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
  std::vector<double> values_;
  std::vector<double*> rows_;
};

}  // namespace dpsinter_lammps
