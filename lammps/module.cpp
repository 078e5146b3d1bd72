// LAMMPS has no stable binary interface, and its classes change even between updates that share one
// date. A pair style with the wrong layout would write its results into other members without a
// word, so the layout is compared with the host's own before use.
#include "module.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cmath>
#include <cstdint>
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

// LAMMPS's C interface gives the addresses of members by name.
bool same_members(LAMMPS_NS::LAMMPS* lmp) {
  const auto at = [&](const char* name, const void* ours) {
    return lammps_extract_global(lmp, name) == ours;
  };
  return at("nlocal", &lmp->atom->nlocal) && at("ntypes", &lmp->atom->ntypes) &&
         at("q_flag", &lmp->atom->q_flag) && at("ntimestep", &lmp->update->ntimestep) &&
         at("boltz", &lmp->force->boltz) && at("angstrom", &lmp->force->angstrom) &&
         at("boxlo", lmp->domain->boxlo) &&
         lmp->comm->nprocs == lammps_extract_setting(lmp, "world_size") &&
         lmp->comm->nthreads == lammps_extract_setting(lmp, "nthreads");
}

// A probe's own virtual function takes the first slot after those of its base class, and a pointer
// to it holds that slot's offset, plus one on x86. The host's table has two more words in front.
template <typename Probe>
bool same_slots(const char* table_symbol) {
  const auto after_the_last = &Probe::has_defaults;
  std::size_t offset = 0;
  std::memcpy(&offset, &after_the_last, sizeof offset);
  Dl_info place{};
  void* symbol = nullptr;
  if (::dladdr1(::dlsym(RTLD_DEFAULT, table_symbol), &place, &symbol, RTLD_DL_SYMENT) == 0 ||
      symbol == nullptr)
    return false;
  return static_cast<ElfW(Sym)*>(symbol)->st_size / sizeof(void*) == 2 + offset / sizeof(void*);
}

// The host's constructor fills each probe in, and we look for the defaults where our header has
// them. The host's class may be the larger one, so each probe has room to spare.
using Room = std::array<char, 4096>;

template <typename Style>
bool has_full_masks(const Style& style) {
  return static_cast<std::uint32_t>(style.datamask_read & style.datamask_modify) == ~0U;
}

struct PairProbe : LAMMPS_NS::Pair {
  using Pair::Pair;
  void compute(int /*eflag*/, int /*vflag*/) override {}
  void settings(int /*count*/, char** /*words*/) override {}
  void coeff(int /*count*/, char** /*words*/) override {}
  virtual bool has_defaults() const {
    return restartinfo == 1 && reinitflag == 1 && ncoultablebits == 12 && ndisptablebits == 12 &&
           compute_flag == 1 && tabinner == std::sqrt(2.0) && tabinner_disp == std::sqrt(2.0) &&
           has_full_masks(*this);
  }
  Room room;
};

struct FixProbe : LAMMPS_NS::Fix {
  using Fix::Fix;
  int setmask() override { return 0; }
  virtual bool has_defaults() const {
    return groupbit == 1 && nevery == 1 && has_full_masks(*this);
  }
  Room room;
};

struct ComputeProbe : LAMMPS_NS::Compute {
  using Compute::Compute;
  void init() override {}
  virtual bool has_defaults() const {
    return groupbit == 1 && invoked_peratom == -1 && has_full_masks(*this);
  }
  Room room;
};

}  // namespace
}  // namespace dpsinter_lammps

bool dpsinter_lammps_fits(void* lmp) {
  using namespace dpsinter_lammps;
  auto* host = static_cast<LAMMPS_NS::LAMMPS*>(lmp);
  std::string id = "dpsinter_probe";
  std::string group = "all";
  std::array words = {id.data(), group.data(), id.data()};
  return same_members(host) && same_slots<PairProbe>("_ZTVN9LAMMPS_NS4PairE") &&
         same_slots<FixProbe>("_ZTVN9LAMMPS_NS3FixE") &&
         same_slots<ComputeProbe>("_ZTVN9LAMMPS_NS7ComputeE") && PairProbe(host).has_defaults() &&
         FixProbe(host, words.size(), words.data()).has_defaults() &&
         ComputeProbe(host, words.size(), words.data()).has_defaults();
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
