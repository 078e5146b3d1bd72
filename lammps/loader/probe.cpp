// A plugin with no styles, through which `dpsinter build-plugin` learns what `lmp -h` does not say:
// the string ABI, and the file that LAMMPS's code is really in. The command may be only a script.
#include <cstdio>
#include <cstdlib>

#include "host.h"

extern "C" void lammpsplugin_init(void* /*lmp*/, void* /*handle*/, void* register_style) {
  Dl_info host{};
  ::dladdr(register_style, &host);
  char* file = ::realpath(host.dli_fname, nullptr);
  if (file == nullptr) file = ::realpath("/proc/self/exe", nullptr);
  if (std::FILE* answers = std::fopen("probe.txt", "w")) {
    std::fprintf(answers, "%d\n%s", dpsinter_lammps::host_string_abi(),
                 file != nullptr ? file : "");
    std::fclose(answers);
  }
  std::free(file);
}
