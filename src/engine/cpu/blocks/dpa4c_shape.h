// DPA-4C's harmonics and invariants, as programs for the kernels.
#pragma once

#include "engine/cpu/lanes.h"
#include "model/block.h"

namespace dpsinter::cpu {

// The invariants' program has these weights after the moments: the arrays of mixing_arrays(), and
// then the centre's type embedding. Its last values are the descriptor.
template <typename T>
Dpa4cShape<T> make_shape(const Block& block);

inline std::array<const Array*, 4> mixing_arrays(const Dpa4c& family) {
  return {family.alignment.data(), &family.alignment[1], family.probes.data(), &family.probes[1]};
}

}  // namespace dpsinter::cpu
