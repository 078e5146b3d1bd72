// LAMMPS data files.
#pragma once

#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

// One frame, periodic on every axis, with atoms in order of ID and image flags applied. LAMMPS's
// type 1 is type 0. Names are element symbols from Atom Type Labels or comments in Masses.
System parse_lammps_data(TextLines& lines, Reading& reading);

}  // namespace dpsinter
