// VASP's POSCAR and CONTCAR files.
#pragma once

#include <string_view>

#include "systems/frame.h"

namespace dpsinter {

// One frame. A VASP 4 file names its elements only if its title is one symbol for each count.
System parse_poscar(std::string_view text);

}  // namespace dpsinter
