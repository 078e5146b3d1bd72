// Finding the sites near a point among runs of sites, with the widest vectors that the CPU has.
#pragma once

#include <array>

#include "systems/neighbor_search.h"

namespace dpsinter {

// The same sites, one array for each quantity.
struct SiteColumns {
  static constexpr std::size_t padding = 8;  // A scan reads and writes whole vectors.

  void assign(std::span<const Site> sites);

  std::array<std::vector<double>, 3> position;
  std::vector<std::uint64_t> tags;  // The second half of a Neighbor.
};

struct SiteRun {
  std::uint32_t begin;
  std::uint32_t end;
};

// Writes those within the cutoff in their order, and returns how many. `out` needs room for all the
// runs and the padding.
std::size_t scan_sites(const SiteColumns& sites, std::span<const SiteRun> runs, const Vec3& at,
                       double rcut2, Neighbor* out);

}  // namespace dpsinter
