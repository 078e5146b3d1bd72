// The reciprocal part of an Ewald sum, which is the energy of Gaussian charges in a periodic cell.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "systems/cell.h"

namespace dpsinter {

// docs/outputs.md states this limit.
inline constexpr std::size_t most_ewald_waves = 20'000'000;

struct PointCharge {
  Vec3 position;
  double charge;
};

// In eV and Å. The energies of the charges add up to the whole, which includes each one's own.
struct EwaldSum {
  std::vector<double> energies;
  std::vector<Vec3> forces;
  std::array<double, 9> virial{};
};

// Along each cell vector it takes the waves down to twice `spacing`. Fails unless the cell is
// periodic along all three.
EwaldSum sum_reciprocal(const Cell& cell, std::span<const PointCharge> charges, double spacing,
                        double beta);

}  // namespace dpsinter
