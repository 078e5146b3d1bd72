// The Atoms section of a LAMMPS data file. Its columns depend on the atom style, which LAMMPS takes
// from its input script and which the file need not name.
#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

inline constexpr std::size_t min_atom_columns = 5;

// The lines of the section, and what the rest of the file says that bears on them.
struct AtomsSection {
  struct Line {
    std::string_view text;
    std::size_t number;
  };

  std::vector<Line> lines;
  std::size_t columns = 0;   // Every line has this many.
  std::string_view comment;  // This follows "Atoms #".
  std::size_t types = 0;
  std::map<std::string_view, int> labels;  // The type that each label stands for.
  bool has_bonds = false;
  bool has_masses = false;
  double length = 1;  // The size of the unit in Å.

  int type_of(std::string_view word) const;  // `word` is a number or a label.
};

// Gives `frame`, which has its cell, the atoms in order of ID. The style is the one that the
// comment names if the lines fit it, and otherwise the one that they do fit. Fails if several fit
// and give different atoms.
void read_atoms_section(const AtomsSection& section, Frame& frame);

}  // namespace dpsinter
