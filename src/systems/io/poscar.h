// VASP's POSCAR and CONTCAR files.
#pragma once

#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

// One frame. A VASP 4 file names its elements only if its title is one symbol for each count.
System parse_poscar(TextLines& lines, Reading& reading);

}  // namespace dpsinter
