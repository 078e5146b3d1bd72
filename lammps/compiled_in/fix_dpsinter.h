// LAMMPS's build finds this file by its name, and includes it both with and without FIX_CLASS.
#ifdef FIX_CLASS
// clang-format off
FixStyle(dplr, dpsinter_lammps::DplrFix);
// clang-format on
#else
#include "dpsinter/dplr_fix.h"
#endif
