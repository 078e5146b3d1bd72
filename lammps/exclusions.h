// What LAMMPS leaves out of a neighbour list, and what that means for a many-body model.
#pragma once

#include <vector>

#include "lammps.h"

namespace dpsinter_lammps {

// The bits of the groups that are excluded from the group `all`. That is how `fix gcmc` and `fix
// charge/regulation` try a deletion, so such an atom must not keep the energy of a lone atom.
int absent_groups(const LAMMPS_NS::LAMMPS* lmp);

// Whether neigh_modify leaves any pairs out of the list besides those of absent atoms.
bool hides_pairs(const LAMMPS_NS::LAMMPS* lmp);

// Fails if `special_bonds` keeps two atoms of the model out of each other's lists. `types` has the
// model's type of each own atom and ghost, and is negative for those that the model leaves out.
void require_bonded_atoms_listed(LAMMPS_NS::LAMMPS* lmp, const std::vector<int>& types);

// Fails if `neigh_modify exclude` hides an atom of the model from its own molecule, group or type.
// With a pair potential that only saves time on rigid or frozen atoms, but here it changes the
// forces on the others too.
void require_whole_bodies_listed(LAMMPS_NS::LAMMPS* lmp, const std::vector<int>& types);

}  // namespace dpsinter_lammps
