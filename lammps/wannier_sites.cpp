#include "wannier_sites.h"

#include <algorithm>
#include <numeric>

#include "atom.h"
#include "comm.h"
#include "failure.h"

namespace dpsinter_lammps {
namespace {

using LAMMPS_NS::tagint;

// Returns the ID of an atom and then that of its centre, for each bond that this rank stores.
std::vector<tagint> bonded_ids(const LAMMPS_NS::Atom& atom, const DplrSettings& settings) {
  std::vector<tagint> ids;
  for (int i = 0; i < atom.nlocal; ++i) {
    for (int n = 0; n < atom.num_bond[i]; ++n) {
      if (!settings.bond_types.contains(atom.bond_type[i][n])) continue;
      ids.insert(ids.end(), {atom.tag[i], atom.bond_atom[i][n]});
      if (!settings.centre_types.contains(atom.type[i])) std::swap(ids.back(), ids[ids.size() - 2]);
    }
  }
  return ids;
}

// Returns -1 for an atom that is not this rank's own.
int own_index(LAMMPS_NS::Atom& atom, tagint id) {
  const int index = atom.map(id);
  return index < atom.nlocal ? index : -1;
}

// LAMMPS's stand-in for MPI takes no pointers to const.
std::vector<tagint> from_all_ranks(LAMMPS_NS::LAMMPS* lmp, std::vector<tagint> own) {
  int count = static_cast<int>(own.size());
  std::vector<int> counts(lmp->comm->nprocs);
  MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, lmp->world);
  std::vector<int> starts(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
  std::vector<tagint> all(starts.back());
  MPI_Allgatherv(own.data(), count, MPI_LMP_TAGINT, all.data(), counts.data(), starts.data(),
                 MPI_LMP_TAGINT, lmp->world);
  return all;
}

}  // namespace

std::vector<WannierSite> find_wannier_sites(LAMMPS_NS::LAMMPS* lmp, const DplrSettings& settings) {
  LAMMPS_NS::Atom& atom = *lmp->atom;
  const std::vector<tagint> ids = bonded_ids(atom, settings);
  std::vector<WannierSite> sites;
  std::vector<int> bonds(atom.nlocal);
  for (std::size_t i = 0; i < ids.size(); i += 2) {
    const WannierSite site{own_index(atom, ids[i]), own_index(atom, ids[i + 1])};
    const auto wanted = site.atom < 0 ? settings.centre_types.end()
                                      : settings.centre_types.find(atom.type[site.atom]);
    if (site.centre < 0 || wanted == settings.centre_types.end() ||
        wanted->second != atom.type[site.centre]) {
      fail("fix dplr: the bond of atoms ", ids[i], " and ", ids[i + 1],
           " does not join an atom to a centre of the type that type_associate gives it");
    }
    ++bonds[site.atom];
    ++bonds[site.centre];
    sites.push_back(site);
  }
  for (int i = 0; i < atom.nlocal; ++i) {
    const auto has_type = [&](const auto& pair) {
      return pair.first == atom.type[i] || pair.second == atom.type[i];
    };
    if (bonds[i] != 1 && std::ranges::any_of(settings.centre_types, has_type))
      fail("fix dplr: atom ", atom.tag[i], " has ", bonds[i],
           " bonds of a bond_type, expected one between each atom and its Wannier centre");
  }
  return sites;
}

void put_on_atom(LAMMPS_NS::LAMMPS* lmp, const WannierSite& site) {
  LAMMPS_NS::Atom& atom = *lmp->atom;
  std::copy_n(atom.x[site.atom], 3, atom.x[site.centre]);
  atom.image[site.centre] = atom.image[site.atom];
}

void reunite_wannier_sites(LAMMPS_NS::LAMMPS* lmp, const DplrSettings& settings) {
  LAMMPS_NS::Atom& atom = *lmp->atom;
  atom.nghost = 0;
  atom.map_init();
  atom.map_set();
  const std::vector<tagint> ids = bonded_ids(atom, settings);
  std::vector<tagint> apart;
  for (std::size_t i = 0; i < ids.size(); i += 2) {
    const WannierSite site{own_index(atom, ids[i]), own_index(atom, ids[i + 1])};
    if (site.atom >= 0 && site.centre >= 0) {
      put_on_atom(lmp, site);
    } else {
      apart.insert(apart.end(), {ids[i], ids[i + 1]});
    }
  }
  apart = from_all_ranks(lmp, apart);
  const int pairs = static_cast<int>(apart.size() / 2);
  std::vector<double> positions(3 * apart.size() / 2);
  std::vector<LAMMPS_NS::imageint> images(pairs);
  for (std::size_t pair = 0; pair < images.size(); ++pair) {
    const int own = own_index(atom, apart[2 * pair]);
    if (own < 0) continue;
    std::copy_n(atom.x[own], 3, &positions[3 * pair]);
    images[pair] = atom.image[own];
  }
  MPI_Allreduce(MPI_IN_PLACE, positions.data(), 3 * pairs, MPI_DOUBLE, MPI_SUM, lmp->world);
  MPI_Allreduce(MPI_IN_PLACE, images.data(), pairs, MPI_LMP_IMAGEINT, MPI_SUM, lmp->world);
  for (std::size_t pair = 0; pair < images.size(); ++pair) {
    const int own = own_index(atom, apart[2 * pair + 1]);
    if (own < 0) continue;
    std::copy_n(&positions[3 * pair], 3, atom.x[own]);
    atom.image[own] = images[pair];
  }
}

}  // namespace dpsinter_lammps
