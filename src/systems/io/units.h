// The units that files of frames name, as their sizes in eV and Å.
#pragma once

#include <optional>
#include <string_view>

namespace dpsinter {

enum class Dimension { length, energy, force, stress };

// `name` is such as "Hartree", "kcal/mol/Angstrom" or "GPa", in any case.
std::optional<double> unit_size(Dimension dimension, std::string_view name);

struct LammpsUnits {
  double length = 1;
  double force = 1;
};

// The units of a style such as "real". Fails for "lj", which has no size, and for an unknown one.
LammpsUnits lammps_units(std::string_view style);

}  // namespace dpsinter
