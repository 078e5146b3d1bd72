// Some installations of July 2025 lack LAMMPS's header of this name, though others of its headers
// include it. They only pass this type by reference, to functions that the plugin does not call.
#pragma once

namespace LAMMPS_NS {
class json;
}
