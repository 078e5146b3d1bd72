// This rank's own atoms and ghosts, as the C API takes them.
#pragma once

#include <dpsinter/dpsinter.h>

#include <vector>

#include "units.h"

namespace dpsinter_lammps {

class AtomReader {
 public:
  // The result is in Å, has no types or parameters, and lasts until the next call.
  dpsinter_atoms read(const LAMMPS_NS::LAMMPS* lmp, const Units& units);

 private:
  std::vector<double> positions_;
  std::vector<std::int64_t> ids_;
};

}  // namespace dpsinter_lammps
