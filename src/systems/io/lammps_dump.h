// The text files of LAMMPS's `dump atom` and `dump custom`.
#pragma once

#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

// Atoms are in order of ID, with image flags applied, in eV and Å. LAMMPS's type 1 is type 0.
System parse_lammps_dump(TextLines& lines, Reading& reading);

}  // namespace dpsinter
