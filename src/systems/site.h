// Sites are the points in space among which a neighbour search looks.
#pragma once

#include <cstdint>

#include "systems/cell.h"

namespace dpsinter {

// Two atoms closer than this, in Å, are at one point.
inline constexpr double min_separation = 1e-6;

// A site is an atom, or one of its periodic images. Virtual atoms have none.
struct Site {
  Vec3 position;
  std::uint32_t atom;
  std::int32_t type;
};

// A neighbour is a site inside the cutoff of a centre, at the squared distance r2.
struct Neighbor {
  double r2;
  std::uint32_t site;
  std::int32_t type;
};

}  // namespace dpsinter
