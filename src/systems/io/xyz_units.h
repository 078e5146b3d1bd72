// The keys of an extended XYZ frame that name its units, such as energy-unit=hartree.
#pragma once

#include "systems/io/xyz_pairs.h"

namespace dpsinter {

// The size of each unit in eV and Å.
struct XyzUnits {
  double length = 1;
  double energy = 1;
  double virial = 1;
  // These are empty where the frame has other units than eV and Å, and no key names theirs.
  std::optional<double> force = 1;
  std::optional<double> stress = 1;

  // Each fails where the unit is empty, because writers differ in what they mean by that.
  double of_force() const;
  double of_stress() const;
};

// Fails for a unit that is not known.
XyzUnits xyz_units(const XyzPairs& pairs);

}  // namespace dpsinter
