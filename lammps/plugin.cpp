// dpsinterplugin.so: finds the module that fits the LAMMPS which loads it, and registers its
// styles. It uses none of LAMMPS's classes, so any LAMMPS can load it and be told why nothing fits.
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <string>

#include "module.h"

namespace {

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

template <typename Function>
Function* find(void* library, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(library, name));
}

std::string host_version(void* lmp) {
  auto* global = find<void*(void*, const char*)>(RTLD_DEFAULT, "lammps_extract_global");
  const void* version = global != nullptr ? global(lmp, "lammps_version") : nullptr;
  return version != nullptr ? static_cast<const char*>(version) : "an older release";
}

void say(void* lmp, const std::string& message) {
  auto* setting = find<int(void*, const char*)>(RTLD_DEFAULT, "lammps_extract_setting");
  if (setting != nullptr && setting(lmp, "world_rank") > 0) return;
  // LAMMPS_NS::utils::logmesg, which writes to the screen and the log.
  auto* log =
      find<void(void*, const std::string&)>(RTLD_DEFAULT,
                                            "_ZN9LAMMPS_NS5utils7logmesgEPNS_6LAMMPSERKNSt7__"
                                            "cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
  if (log != nullptr) return log(lmp, message);
  std::fputs(message.c_str(), stderr);
}

// Null if none fits, with the reason in `misfit`. Modules stay loaded, and private.
void* open_module(void* lmp, std::string& misfit) {
  if (host_version(lmp) != DPSINTER_LAMMPS_VERSION) {
    misfit = "is " + host_version(lmp);
    return nullptr;
  }
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&host_version), &self);
  const std::string path = self.dli_fname;
  for (int index = 0; index < DPSINTER_LAMMPS_MODULES; ++index) {
    const std::string name = "dpsinter_pair_" + std::to_string(index) + ".so";
    void* module = ::dlopen((path.substr(0, path.rfind('/') + 1) + name).c_str(), RTLD_LAZY);
    if (module == nullptr) {
      misfit = std::string("cannot load it: ") + ::dlerror();
      continue;
    }
    const char* difference =
        find<decltype(dpsinter_lammps_misfit)>(module, "dpsinter_lammps_misfit")(lmp);
    if (difference == nullptr) return module;
    misfit = std::string("has ") + difference;
  }
  return nullptr;
}

}  // namespace

extern "C" void lammpsplugin_init(void* lmp, void* handle, void* register_style) {
  std::string misfit;
  void* module = open_module(lmp, misfit);
  if (module == nullptr) {
    // Not an error: every run loads the plugins on LAMMPS_PLUGIN_PATH, whether it uses them or not.
    return say(lmp,
               "WARNING: dpsinter's pair styles are not available. The plugin was built for "
               "LAMMPS " DPSINTER_LAMMPS_VERSION ", and this LAMMPS " +
                   misfit + ". See \"Your own LAMMPS\" in dpsinter's docs/lammps.md.\n");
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
