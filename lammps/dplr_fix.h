// The fix style `dplr`. Before the forces it moves each Wannier centre to where the model puts it.
// LAMMPS's own PPPM then acts on the centres as on any charge, and afterwards this fix hands their
// forces back to the atoms that their positions depend on.
#pragma once

#include "fix.h"
#include "value_model.h"
#include "wannier_sites.h"

namespace dpsinter_lammps {

class DplrFix final : public LAMMPS_NS::Fix {
 public:
  DplrFix(LAMMPS_NS::LAMMPS* host, int count, char** words);

  int setmask() override;
  void init() override;
  void setup_pre_exchange() override;
  void setup_pre_force(int vflag) override;
  void setup_pre_reverse(int eflag, int vflag) override { pre_reverse(eflag, vflag); }
  void pre_exchange() override;
  void pre_force(int vflag) override;
  void pre_reverse(int eflag, int vflag) override;
  void min_pre_exchange() override { pre_exchange(); }
  void min_pre_force(int vflag) override { pre_force(vflag); }
  void min_pre_reverse(int eflag, int vflag) override { pre_reverse(eflag, vflag); }
  void post_run() override;

  // These are the energy of the charges in the electric field, and its total force on them.
  double compute_scalar() override { return field_total(0); }
  double compute_vector(int axis) override { return field_total(axis + 1); }

 private:
  void map_types();
  void require_models_ewald_sum() const;
  void require_models_charges() const;
  std::array<double, 3> present_field() const;
  void apply_field();
  void hand_back_forces();
  void restore_self_energy(int eflag);
  double field_total(int index) const;

  DplrSettings settings_;
  ValueModel model_;
  std::vector<WannierSite> sites_;
  std::vector<double> weights_;
  std::array<double, 4> field_sums_{};  // These are the energy and the force on this rank.
};

}  // namespace dpsinter_lammps
