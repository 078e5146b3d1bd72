// One atom's share of a short-range table. Few atoms have one, so the CPU engines use this plain
// code.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/model.h"
#include "systems/neighbor_selection.h"

namespace dpsinter {

// For two atoms that are closer than the table starts.
[[noreturn]] void fail_inside_table(std::size_t one, std::size_t other, double r, double start);

class ShortRangeTerm {
 public:
  struct Pair {
    std::uint32_t site;
    Vec3 offset;
    Vec3 gradient;   // Of the atom's energy, by `offset`.
    Vec3 to_centre;  // The part of that whose virial goes to the centre.
  };

  // Fails on a neighbour that is closer than the table starts.
  void prepare(const Model& model, std::span<const Site> sites, std::uint32_t centre,
               std::span<const Neighbor> neighbors);

  // 1 - λ: how much of the network's energy is left.
  double network_share() const { return 1 - weight_; }
  double energy(double network_energy) const {
    return weight_ == 0 ? network_energy : weight_ * energy_ + network_share() * network_energy;
  }
  // The gradients that do not go through the network.
  std::vector<Pair> pairs(double network_energy) const;

 private:
  struct Near {
    std::uint32_t site;
    Vec3 offset;
    double r;
    double table_slope;   // Of energy_, by r.
    double weight_slope;  // Of weight_, by r.
  };

  void soften(const ShortRange& table, double nearest);

  NeighborSelection selection_;
  std::vector<Near> near_;
  double weight_ = 0;
  double energy_ = 0;
  bool split_virial_ = false;
};

}  // namespace dpsinter
