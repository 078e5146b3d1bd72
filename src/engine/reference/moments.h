// T, and the descriptor that is made of it.
#pragma once

#include <array>

#include "engine/reference/descriptor.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::reference {

// T_k[m], with k = 0 for the scalar part and 1 to 3 for x, y and z.
using Moments = std::array<std::vector<double>, 4>;

// What a family makes of T: with no axes T₀ itself, and otherwise D and perhaps the centre's type.
struct Readout {
  std::size_t axes = 0;
  bool appends_type = false;
};

class MomentDescriptor : public Descriptor {
 protected:
  // Selects the neighbours, and starts T as that of empty slots and excluded neighbours.
  MomentDescriptor(const Block& block, Readout readout, const Environment& around);

  // Sets `values`, once T is whole.
  void finish();
  Moments gradient_by_moments(std::span<const double> by_value) const;

  const Block& block_;
  std::size_t centre_type_;
  NeighborSelection selection_;
  Moments t_;

 private:
  Readout readout_;
};

// With T a sum of each neighbour's own f and g.
std::unique_ptr<Descriptor> describe_radial(const Block& block, Readout readout,
                                            const Environment& around);

}  // namespace dpsinter::reference
