#include "exclusions.h"

#include "atom.h"
#include "failure.h"
#include "group.h"
#include "neighbor.h"

namespace dpsinter_lammps {
namespace {

constexpr int group_all = 0;

[[noreturn]] void fail_for_hidden_atoms(const std::string& which) {
  fail("special_bonds hides ", which, " from each other, so the model's forces would be wrong; ",
       "use \"special_bonds lj/coul 1 1 1\", or give 1e-50 for each weight of 0 if another pair ",
       "style must not act between bonded atoms");
}

}  // namespace

int absent_groups(const LAMMPS_NS::LAMMPS* lmp) {
  const LAMMPS_NS::Neighbor& neighbor = *lmp->neighbor;
  int bits = 0;
  for (int i = 0; i < neighbor.nex_group; ++i) {
    if (neighbor.ex1_group[i] == group_all) bits |= lmp->group->bitmask[neighbor.ex2_group[i]];
    if (neighbor.ex2_group[i] == group_all) bits |= lmp->group->bitmask[neighbor.ex1_group[i]];
  }
  return bits;
}

bool hides_pairs(const LAMMPS_NS::LAMMPS* lmp) {
  const LAMMPS_NS::Neighbor& neighbor = *lmp->neighbor;
  for (int i = 0; i < neighbor.nex_group; ++i) {
    if (neighbor.ex1_group[i] != group_all && neighbor.ex2_group[i] != group_all) return true;
  }
  return neighbor.nex_type > 0 || neighbor.nex_mol > 0 || neighbor.includegroup != 0;
}

void require_bonded_atoms_listed(LAMMPS_NS::LAMMPS* lmp, const std::vector<int>& types) {
  LAMMPS_NS::Atom& atom = *lmp->atom;
  if (atom.molecular == LAMMPS_NS::Atom::ATOMIC) return;
  // The three levels are the atoms that are one, two and three bonds away.
  for (int level = 0; level < 3; ++level) {
    if (lmp->neighbor->special_flag[level + 1] != 0) continue;
    for (int i = 0; i < atom.nlocal; ++i) {
      if (types[i] < 0) continue;
      if (atom.molecular == LAMMPS_NS::Atom::TEMPLATE) {
        // A template holds the bonds, in a class whose header an installed LAMMPS lacks.
        if (atom.molindex[i] >= 0) fail_for_hidden_atoms("the bonded atoms of a template");
        continue;
      }
      for (int n = level == 0 ? 0 : atom.nspecial[i][level - 1]; n < atom.nspecial[i][level]; ++n) {
        const int other = atom.map(atom.special[i][n]);
        if (other < 0 || types[other] < 0) continue;
        fail_for_hidden_atoms(text("atoms ", atom.tag[i], " and ", atom.tag[other]));
      }
    }
  }
}

void require_whole_bodies_listed(LAMMPS_NS::LAMMPS* lmp, const std::vector<int>& types) {
  const LAMMPS_NS::Neighbor& neighbor = *lmp->neighbor;
  int groups = 0;
  for (int n = 0; n < neighbor.nex_group; ++n) {
    if (neighbor.ex1_group[n] == neighbor.ex2_group[n])
      groups |= lmp->group->bitmask[neighbor.ex1_group[n]];
  }
  for (int n = 0; n < neighbor.nex_mol; ++n) {
    if (neighbor.ex_mol_intra[n] != 0) groups |= lmp->group->bitmask[neighbor.ex_mol_group[n]];
  }
  if (groups == 0 && neighbor.nex_type == 0) return;

  const LAMMPS_NS::Atom& atom = *lmp->atom;
  for (int i = 0; i < atom.nlocal; ++i) {
    bool hidden = (atom.mask[i] & groups) != 0;
    for (int n = 0; n < neighbor.nex_type; ++n)
      hidden |= neighbor.ex1_type[n] == atom.type[i] && neighbor.ex2_type[n] == atom.type[i];
    if (!hidden || types[i] < 0) continue;
    fail("neigh_modify exclude hides atom ", atom.tag[i], " from its own molecule, group or type, ",
         "which changes the model's forces on the atoms around it too; remove that exclusion, or ",
         "add allow_exclusions to pair_style if this is meant");
  }
}

}  // namespace dpsinter_lammps
