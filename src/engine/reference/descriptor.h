// What the reference engine asks of each kind of descriptor block.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "model/block.h"
#include "systems/neighbor_search.h"

namespace dpsinter::reference {

// One atom, and its neighbours within the model's largest cutoff.
struct Environment {
  std::span<const Site> sites;
  std::uint32_t centre;
  std::span<const Neighbor> neighbors;

  Vec3 offset_to(const Neighbor& neighbor) const {
    return add(sites[neighbor.site].position, sites[centre].position, -1);
  }
};

struct PairGradient {
  std::uint32_t site;
  Vec3 offset;       // From the centre to the neighbour.
  Vec3 gradient;     // Of the centre's energy, by `offset`.
  Vec3 to_centre{};  // The part of that whose virial goes to the centre.
};

// One block's descriptor of one atom.
struct Descriptor {
  virtual ~Descriptor() = default;

  // From the energy's gradient by `values` to its gradient by each pair vector.
  virtual std::vector<PairGradient> backward(std::span<const double> by_value) const = 0;

  std::vector<double> values;
  // Each channel's vector part of T is here, for a family that has those. backward() then takes
  // the gradient by these after that by `values`, as [channel][3].
  std::vector<Vec3> vectors;
  bool overflowed = false;
};

std::unique_ptr<Descriptor> describe(const Block& block, const SeA& family,
                                     const Environment& around);
std::unique_ptr<Descriptor> describe(const Block& block, const SeR& family,
                                     const Environment& around);
std::unique_ptr<Descriptor> describe(const Block& block, const SeT& family,
                                     const Environment& around);
std::unique_ptr<Descriptor> describe(const Block& block, const SeAtten& family,
                                     const Environment& around);
std::unique_ptr<Descriptor> describe(const Block& block, const Dpa4c& family,
                                     const Environment& around);

}  // namespace dpsinter::reference
