#pragma once

#include <optional>

namespace dpsinter::search {

// The most that the RMS errors against the original may be.
struct Budget {
  double force = 0;              // In eV/Å, by component.
  double energy = 0;             // In eV per atom.
  std::optional<double> stress;  // In eV/Å³, by component.
};

}  // namespace dpsinter::search
