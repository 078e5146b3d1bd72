// LAMMPS's build finds this file by its name, and includes it both with and without PAIR_CLASS.
#ifdef PAIR_CLASS
// clang-format off
PairStyle(deepmd, dpsinter_lammps::PairStyle);
PairStyle(dpsinter, dpsinter_lammps::PairStyle);
// clang-format on
#else
#include "dpsinter/pair_style.h"
#endif
