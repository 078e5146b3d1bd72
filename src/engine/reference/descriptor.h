// What the reference engine asks of each kind of descriptor block.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "systems/neighbor_search.h"

namespace dpsinter::reference {

// One atom, and its neighbours within the model's largest cutoff.
struct Environment {
  std::span<const Site> sites;
  std::uint32_t centre;
  std::span<const Neighbor> neighbors;
};

struct PairGradient {
  std::uint32_t site;
  Vec3 offset;    // From the centre to the neighbour.
  Vec3 gradient;  // Of the centre's energy, by `offset`.
};

// One block's descriptor of one atom.
struct Descriptor {
  virtual ~Descriptor() = default;

  // From the energy's gradient by `values` to its gradient by each pair vector.
  virtual std::vector<PairGradient> backward(std::span<const double> by_value) const = 0;

  std::vector<double> values;
  bool overflowed = false;
};

}  // namespace dpsinter::reference
