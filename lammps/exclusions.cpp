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

}  // namespace dpsinter_lammps
