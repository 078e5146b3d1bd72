// The style pppm/dplr is LAMMPS's own PPPM, so it needs the package KSPACE.
#if __has_include("pppm.h")
#ifdef KSPACE_CLASS
// clang-format off
KSpaceStyle(pppm/dplr, PPPM);
// clang-format on
#else
#include "pppm.h"
#endif
#endif
