// dpsinterplugin.so: finds the module that fits the LAMMPS which loads it, and registers its
// styles. It uses none of LAMMPS's classes, so any LAMMPS can load it and be told why nothing fits.
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#include "../module.h"
#include "host.h"

namespace {

using namespace dpsinter_lammps;

// What LAMMPS's registration function takes.
struct Registration {
  const char* version;
  const char* style;
  const char* name;
  const char* info;
  const char* author;
  void* create;  // A fix's and a compute's also take the words of the command.
  void* handle;
};

struct Style {
  const char* kind;
  const char* name;
  const char* info;
  const char* creator;
};

constexpr std::array<Style, 5> styles = {{
    {"pair", "deepmd", "pair style deepmd", "dpsinter_lammps_create"},
    {"pair", "dpsinter", "pair style dpsinter", "dpsinter_lammps_create"},
    {"compute", "deeptensor/atom", "compute style deeptensor/atom",
     "dpsinter_lammps_create_compute"},
    {"fix", "dplr", "fix style dplr", "dpsinter_lammps_create_fix"},
    {"kspace", "pppm/dplr", "kspace style pppm/dplr", "dpsinter_lammps_create_kspace"},
}};

#if defined(DPSINTER_NO_MPI)
constexpr std::string_view own_mpi = "no MPI";
#elif defined(DPSINTER_OPEN_MPI)
constexpr std::string_view own_mpi = "Open MPI";
#else
constexpr std::string_view own_mpi = "an MPI like MPICH";
#endif

std::string_view host_mpi() {
  if (host_function<int()>("lammps_config_has_mpi_support")() == 0) return "no MPI";
  return ::dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != nullptr ? "Open MPI" : "an MPI like MPICH";
}

int setting(void* lmp, const char* name) {
  auto* extract = host_function<int(void*, const char*)>("lammps_extract_setting");
  return extract != nullptr ? extract(lmp, name) : 0;
}

bool same_integers(void* lmp) {
#if defined(LAMMPS_BIGBIG)
  return setting(lmp, "tagint") == 8;
#elif defined(LAMMPS_SMALLSMALL)
  return setting(lmp, "bigint") == 4;
#else
  return setting(lmp, "tagint") == 4 && setting(lmp, "bigint") == 8;
#endif
}

// Returns what the host has that no module was built for, or nothing.
std::string host_misfit(void* lmp) {
  auto* release = host_function<int(void*)>("lammps_version");
  if (release == nullptr) return "does not export its functions";
  if (const int date = release(lmp); date != DPSINTER_LAMMPS_RELEASE) {
    const std::string digits = std::to_string(date);
    return "is that of " + digits.substr(0, 4) + "-" + digits.substr(4, 2) + "-" + digits.substr(6);
  }
  if (host_string_abi() != _GLIBCXX_USE_CXX11_ABI) return "has another C++ string ABI";
  if (host_mpi() != own_mpi)
    return "has " + std::string(host_mpi()) + " where that had " + std::string(own_mpi);
  return same_integers(lmp) ? "" : "has other integer sizes";
}

void say(void* lmp, const std::string& message) {
  if (setting(lmp, "world_rank") > 0) return;
  auto* log =
      host_function<void(void*, const std::string&)>(logmesg_symbol(_GLIBCXX_USE_CXX11_ABI));
  if (log != nullptr) return log(lmp, message);
  std::fputs(message.c_str(), stderr);
}

std::string own_path() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&own_path), &self);
  return self.dli_fname;
}

// PyPI's LAMMPS always loads the package's plugin, also where the user has built one that fits.
bool another_is_on_the_path() {
  const char* folders = std::getenv("LAMMPS_PLUGIN_PATH");
  std::istringstream list(folders != nullptr ? folders : "");
  struct stat own {};
  ::stat(own_path().c_str(), &own);
  bool is_later = false;
  for (std::string folder; std::getline(list, folder, ':');) {
    struct stat other {};
    if (::stat((folder + "/dpsinterplugin.so").c_str(), &other) != 0) continue;
    const bool is_own = other.st_dev == own.st_dev && other.st_ino == own.st_ino;
    if (is_later && !is_own) return true;
    is_later |= is_own;
  }
  return false;
}

// Null if none fits, with the reason in `misfit`. Modules stay loaded, and private.
void* open_module(void* lmp, std::string& misfit) {
  misfit = host_misfit(lmp);
  if (!misfit.empty()) return nullptr;
  const std::string path = own_path();
  for (int index = 0; index < DPSINTER_LAMMPS_MODULES; ++index) {
    const std::string name = "dpsinter_pair_" + std::to_string(index) + ".so";
    // A function that the host lacks must show now, and not in the middle of a run.
    void* module = ::dlopen((path.substr(0, path.rfind('/') + 1) + name).c_str(), RTLD_NOW);
    if (module == nullptr) {
      misfit = std::string("cannot load it: ") + ::dlerror();
      continue;
    }
    const auto fits =
        reinterpret_cast<decltype(&dpsinter_lammps_fits)>(::dlsym(module, "dpsinter_lammps_fits"));
    if (fits != nullptr && fits(lmp)) return module;
    misfit = "has other classes, as in another update of that release";
  }
  return nullptr;
}

}  // namespace

extern "C" void lammpsplugin_init(void* lmp, void* handle, void* register_style) {
  std::string misfit;
  void* module = open_module(lmp, misfit);
  if (module == nullptr) {
    if (another_is_on_the_path()) return;
    // Not an error: every run loads the plugins on LAMMPS_PLUGIN_PATH, whether it uses them or not.
    return say(lmp, "WARNING: dpsinter's plugin " + own_path() +
                        " is skipped. It was built for LAMMPS " DPSINTER_LAMMPS_VERSION
                        ", and this LAMMPS " +
                        misfit + ". \"dpsinter build-plugin\" makes one that fits.\n");
  }
  for (const Style& style : styles) {
    Registration registration = {.version = DPSINTER_LAMMPS_VERSION,
                                 .style = style.kind,
                                 .name = style.name,
                                 .info = style.info,
                                 .author = "dpsinter",
                                 .create = ::dlsym(module, style.creator),
                                 .handle = handle};
    reinterpret_cast<void (*)(Registration*, void*)>(register_style)(&registration, lmp);
  }
}
