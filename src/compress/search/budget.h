#pragma once

namespace dpsinter::search {

// The most that the RMS errors against the original may be.
struct Budget {
  double force = 0;   // In eV/Å, by component.
  double energy = 0;  // In eV per atom.
  double stress = 0;  // In eV/Å³, by component.
};

}  // namespace dpsinter::search
