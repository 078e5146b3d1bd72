// Questions to the LAMMPS that has loaded a file. They use none of its classes, so that any LAMMPS
// can answer them.
#pragma once

#include <dlfcn.h>

namespace dpsinter_lammps {

template <typename Function>
Function* host_function(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

// GCC's C++ library has two layouts of std::string, which _GLIBCXX_USE_CXX11_ABI chooses by 0 or 1.
// This returns the symbol of LAMMPS's utils::logmesg, which takes a string, in one of them.
constexpr const char* logmesg_symbol(int string_abi) {
  return string_abi == 0 ? "_ZN9LAMMPS_NS5utils7logmesgEPNS_6LAMMPSERKSs"
                         : "_ZN9LAMMPS_NS5utils7logmesgEPNS_6LAMMPSERKNSt7__cxx1112basic_"
                           "stringIcSt11char_traitsIcESaIcEEE";
}

// Returns -1 if the host has neither.
inline int host_string_abi() {
  for (int abi = 0; abi <= 1; ++abi) {
    if (::dlsym(RTLD_DEFAULT, logmesg_symbol(abi)) != nullptr) return abi;
  }
  return -1;
}

}  // namespace dpsinter_lammps
