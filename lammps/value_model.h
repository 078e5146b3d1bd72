// A model that gives no energy, as a fix or a compute runs it.
#pragma once

#include "atom_reader.h"
#include "committee.h"

namespace dpsinter_lammps {

class ValueModel {
 public:
  // Collective.
  ValueModel(LAMMPS_NS::LAMMPS* lmp, const std::string& path);

  Member& member() { return *member_; }
  const Member& member() const { return *member_; }
  const Units& units() const { return units_; }

  // Returns what the pair style says of the types, or null if it is none of ours. `index` counts
  // its uses in a hybrid from 1, and is 0 if there is only one.
  const TypeNaming* pair_naming(int index) const;
  // A type is the element that `naming` gives it, or without names the model's type of its number.
  void map_types(const TypeNaming* naming);
  // Fills in the member's outputs, as Member::compute_values() does.
  void compute(const double* weights = nullptr);

 private:
  void require_enough_ghosts() const;

  LAMMPS_NS::LAMMPS* lmp_;
  std::unique_ptr<Member> member_;
  Units units_;
  AtomReader reader_;
};

}  // namespace dpsinter_lammps
