// LAMMPS's units against the models' eV and Å.
#pragma once

#include <cstring>

#include "failure.h"
#include "force.h"
#include "update.h"

namespace dpsinter_lammps {

// One eV, Å and eV/Å in the present unit style.
struct Units {
  double energy = 1;
  double length = 1;
  double force = 1;

  static Units of(const LAMMPS_NS::LAMMPS* lmp) {
    if (std::strcmp(lmp->update->unit_style, "lj") == 0) {
      fail("units lj have no eV or Angstrom; choose another unit style, such as metal");
    }
    // Boltzmann's constant is the one energy that every style defines. This is its value in metal.
    const double energy = lmp->force->boltz / 8.617343e-5;
    return {energy, lmp->force->angstrom, energy / lmp->force->angstrom};
  }
};

}  // namespace dpsinter_lammps
