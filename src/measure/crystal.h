// The properties of a crystal at 0 K by which a potential is usually judged.
#pragma once

#include <map>

#include "measure/dynamics.h"

namespace dpsinter {

// The phonons take six evaluations for each atom of the supercell.
inline constexpr std::size_t most_crystal_atoms = 512;

struct CrystalProperties {
  // These are of the given cell once it has relaxed, in Å and degrees.
  Vec3 lengths{};
  Vec3 angles{};
  double energy_per_atom = 0;
  // The elastic constants are in GPa and in Voigt's order, with the atoms relaxed at each strain.
  std::array<std::array<double, 6>, 6> elastic{};
  // The rest is for a supercell of this many atoms, at the relaxed volume.
  std::size_t supercell_atoms = 0;
  // For each type, this is the energy in eV to take out its first atom, plus `energy_per_atom`.
  std::map<int, double> vacancy_energies;
  // These are all the modes of the supercell but the three translations, in THz and in rising
  // order. An unstable mode is negative.
  std::vector<double> frequencies;
};

// Fails unless the frame is periodic on all three axes, and within the limit above.
void require_crystal(const Frame& frame);

// The field must give virials. Fails if the crystal does not relax.
CrystalProperties crystal_properties(const ForceField& field, const Frame& crystal,
                                     const std::vector<double>& masses);

}  // namespace dpsinter
