// LAMMPS has no stable binary interface, and its classes change even between updates that share one
// date. A pair style with the wrong layout would write its results into other members without a
// word, so the layout is compared with the host's own before use.
#include "module.h"

#include <dlfcn.h>

#include <cmath>
#include <cstring>

#include "atom.h"
#include "comm.h"
#include "domain.h"
#include "dplr_fix.h"
#include "library.h"
#include "pair_style.h"
#include "tensor_compute.h"

namespace dpsinter_lammps {
namespace {

bool same_mpi() {
#if defined(MPI_STUBS)
  return lammps_config_has_mpi_support() == 0;
#else
  // The others share MPICH's interface.
  const bool open_mpi = ::dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != nullptr;
#if defined(OPEN_MPI)
  return lammps_config_has_mpi_support() != 0 && open_mpi;
#else
  return lammps_config_has_mpi_support() != 0 && !open_mpi;
#endif
#endif
}

bool same_integers(void* lmp) {
  return lammps_extract_setting(lmp, "tagint") == sizeof(LAMMPS_NS::tagint) &&
         lammps_extract_setting(lmp, "imageint") == sizeof(LAMMPS_NS::imageint) &&
         lammps_extract_setting(lmp, "bigint") == sizeof(LAMMPS_NS::bigint);
}

// LAMMPS's C interface gives the addresses of members by name.
bool same_members(LAMMPS_NS::LAMMPS* lmp) {
  const auto at = [&](const char* name, const void* ours) {
    return lammps_extract_global(lmp, name) == ours;
  };
  return at("nlocal", &lmp->atom->nlocal) && at("ntypes", &lmp->atom->ntypes) &&
         at("q_flag", &lmp->atom->q_flag) && at("ntimestep", &lmp->update->ntimestep) &&
         at("boltz", &lmp->force->boltz) && at("angstrom", &lmp->force->angstrom) &&
         at("boxlo", lmp->domain->boxlo) && at("procgrid", lmp->comm->procgrid);
}

// The host's constructor fills it in, and we look for the defaults where our header has them.
class Probe : public LAMMPS_NS::Pair {
 public:
  using Pair::Pair;
  void compute(int /*eflag*/, int /*vflag*/) override {}
  void settings(int /*count*/, char** /*words*/) override {}
  void coeff(int /*count*/, char** /*words*/) override {}

  bool has_defaults() const {
    return restartinfo == 1 && reinitflag == 1 && ncoultablebits == 12 && ndisptablebits == 12 &&
           compute_flag == 1 && tabinner == std::sqrt(2.0) && tabinner_disp == std::sqrt(2.0);
  }

  // The last virtual function must have the same slot in both tables. A pointer to one holds the
  // slot's offset, and a table's slots start after two words.
  static bool has_same_slots() {
    const auto last = &Probe::ev_setup;
    std::size_t offset = 0;
    std::memcpy(&offset, &last, sizeof offset);
    auto* const* table = static_cast<void**>(::dlsym(RTLD_DEFAULT, "_ZTVN9LAMMPS_NS4PairE"));
    return table != nullptr && table[2 + offset / sizeof(void*)] ==
                                   ::dlsym(RTLD_DEFAULT, "_ZN9LAMMPS_NS4Pair8ev_setupEiii");
  }

  char room_for_a_larger_pair[4096];
};

}  // namespace
}  // namespace dpsinter_lammps

const char* dpsinter_lammps_misfit(void* lmp) {
  using namespace dpsinter_lammps;
  auto* host = static_cast<LAMMPS_NS::LAMMPS*>(lmp);
  if (!same_mpi()) return "another MPI library";
  if (!same_integers(lmp)) return "other integer sizes (LAMMPS_SIZES)";
  if (!same_members(host) || !Probe::has_same_slots() || !Probe(host).has_defaults()) {
    return "other classes, as in another update of that release";
  }
  return nullptr;
}

void* dpsinter_lammps_create(void* lmp) {
  LAMMPS_NS::Pair* style = new dpsinter_lammps::PairStyle(static_cast<LAMMPS_NS::LAMMPS*>(lmp));
  return style;
}

// It is LAMMPS's own PPPM. All that DPLR does differently is in the fix.
void* dpsinter_lammps_create_kspace(void* lmp) {
  int suffix = 0;
  return static_cast<LAMMPS_NS::LAMMPS*>(lmp)->force->new_kspace("pppm", 0, suffix);
}

void* dpsinter_lammps_create_fix(void* lmp, int count, char** words) {
  LAMMPS_NS::Fix* style =
      new dpsinter_lammps::DplrFix(static_cast<LAMMPS_NS::LAMMPS*>(lmp), count, words);
  return style;
}

void* dpsinter_lammps_create_compute(void* lmp, int count, char** words) {
  LAMMPS_NS::Compute* style =
      new dpsinter_lammps::TensorCompute(static_cast<LAMMPS_NS::LAMMPS*>(lmp), count, words);
  return style;
}
