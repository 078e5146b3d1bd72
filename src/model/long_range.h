// The long-range part of a DPLR model, which DeePMD-kit calls its `dipole_charge` modifier.
#pragma once

#include <memory>
#include <vector>

namespace dpsinter {

struct Model;

// Each atom carries a Gaussian charge, and so does the Wannier centre of each atom that has one.
// Their energy is the reciprocal part of an Ewald sum.
struct LongRange {
  // This dipole model gives the offset from an atom to its Wannier centre, in Å. It has the types
  // of the whole model, and its excluded types have no centre.
  std::shared_ptr<const Model> centres;
  // These are by type, in elementary charges.
  std::vector<double> atom_charges;
  std::vector<double> centre_charges;
  double spacing = 0;  // `ewald_h`, in Å, sets the shortest wave of the sum.
  double beta = 0;     // `ewald_beta`, in 1/Å, is the inverse width of the charges.

  bool operator==(const LongRange& other) const;
};

// The charge maps are DeePMD-kit's: the first has an entry for each type that has a centre, and the
// second has one for each type.
LongRange make_long_range(Model centres, const std::vector<double>& model_charge_map,
                          std::vector<double> sys_charge_map, double spacing, double beta);

// The model must have a long-range part. Fails unless that fits it.
void validate_long_range(const Model& model);

Model short_range_part(Model model);

}  // namespace dpsinter
