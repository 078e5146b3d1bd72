// In LAMMPS a Wannier centre is a charged site, which a bond ties to its atom. The two must be on
// one rank.
#pragma once

#include <vector>

#include "dplr_settings.h"

namespace dpsinter_lammps {

// These are indices among the rank's own atoms.
struct WannierSite {
  int atom;
  int centre;
};

// Fails unless each atom of an associated type has one centre on this rank, and no centre is left
// over.
std::vector<WannierSite> find_wannier_sites(LAMMPS_NS::LAMMPS* lmp, const DplrSettings& settings);

// Collective. Puts each centre on its atom, whichever ranks they are on, so that the next exchange
// brings them together. It discards the ghosts.
void reunite_wannier_sites(LAMMPS_NS::LAMMPS* lmp, const DplrSettings& settings);

// Gives the centre its atom's position and image.
void put_on_atom(LAMMPS_NS::LAMMPS* lmp, const WannierSite& site);

}  // namespace dpsinter_lammps
