// LAMMPS data files.
#pragma once

#include <string_view>

#include "systems/frame.h"

namespace dpsinter {

// One frame, periodic on every axis, with atoms in order of ID and image flags applied. LAMMPS's
// type 1 is type 0. Names are element symbols from Atom Type Labels or comments in Masses.
System parse_lammps_data(std::string_view text);

}  // namespace dpsinter
