// The keys of an extended XYZ frame that name its units, such as energy-unit=hartree.
#pragma once

#include "systems/io/xyz_pairs.h"

namespace dpsinter {

// The size of each unit in eV and Å.
struct XyzUnits {
  double length = 1;
  double energy = 1;
  double force = 1;
  double virial = 1;
  double stress = 1;
  bool has_force = false;  // Whether a key names the unit of force.
};

// Fails for a unit that is not known.
XyzUnits xyz_units(const XyzPairs& pairs);

}  // namespace dpsinter
