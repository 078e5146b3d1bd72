#include "atom_reader.h"

#include "atom.h"

namespace dpsinter_lammps {

dpsinter_atoms AtomReader::read(const LAMMPS_NS::LAMMPS* lmp, const Units& units) {
  const LAMMPS_NS::Atom& atom = *lmp->atom;
  const std::size_t count = atom.nlocal + atom.nghost;
  positions_.resize(3 * count);
  const double to_angstrom = 1 / units.length;
  for (std::size_t i = 0; i < positions_.size(); ++i) positions_[i] = atom.x[0][i] * to_angstrom;
  if (atom.tag_enable != 0) ids_.assign(atom.tag, atom.tag + count);
  return {.size = sizeof(dpsinter_atoms),
          .count = count,
          .positions = positions_.data(),
          .ids = atom.tag_enable != 0 ? ids_.data() : nullptr};
}

}  // namespace dpsinter_lammps
