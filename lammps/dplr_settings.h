// The arguments of fix dplr. docs/lammps.md describes them.
#pragma once

#include <array>
#include <map>
#include <set>
#include <span>
#include <string>

#include "lammps.h"

namespace dpsinter_lammps {

struct DplrSettings {
  std::string model;
  std::map<int, int> centre_types;  // This is by the LAMMPS type of the atom.
  std::set<int> bond_types;
  // A component of the electric field is a number, unless it has the name of a variable.
  std::array<double, 3> field{};
  std::array<std::string, 3> field_variables;
  int pair_index = 0;
};

// Collective. The words are those after the style's name.
DplrSettings parse_dplr_settings(LAMMPS_NS::LAMMPS* lmp, std::span<char*> words);

}  // namespace dpsinter_lammps
