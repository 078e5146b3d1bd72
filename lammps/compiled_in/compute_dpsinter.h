// LAMMPS's build finds this file by its name, and includes it both with and without COMPUTE_CLASS.
#ifdef COMPUTE_CLASS
// clang-format off
ComputeStyle(deeptensor/atom, dpsinter_lammps::TensorCompute);
// clang-format on
#else
#include "dpsinter/tensor_compute.h"
#endif
