// Neighbour search in time and memory linear in atoms, for any cell.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "systems/neighbor_search.h"

namespace dpsinter {

// Bounds are widened by this factor, so that rounding never hides a site.
inline constexpr double cutoff_slack = 1 + 1e-6;

// The widened cutoff in fractional coordinates, or zero on an open axis. `inverse` is the
// reciprocal of the reduced basis. Fails on a cell so small that an atom has too many neighbours.
Vec3 cutoff_margins(const Frame& frame, const Mat3& inverse, double rcut);

// Sites sorted into Cartesian bins, with atoms wrapped into the cell. It holds no lists: neighbours
// are found when they are asked for. Sites that are close in space are mostly close in order.
class NeighborGrid final : public NeighborSearch {
 public:
  void build(const Frame& frame, double rcut) override;

 private:
  SiteList propose(std::uint32_t centre, std::vector<std::uint32_t>& buffer) const override;
  void place_images(const Frame& frame);
  void choose_bins();
  void sort_into_bins(std::size_t atoms);
  std::int64_t bin_along(int axis, double coordinate) const;

  RoughSites rough_;
  std::vector<Site> unsorted_;  // The atoms first, and then their images.

  // Bins repeat with a period of `bins_`, so atoms spread thinly over a vast region need no vast
  // grid. Sites that share a bin only through that folding are rejected by their distance.
  Vec3 origin_{};
  Vec3 bin_size_{};
  Vec3 inverse_bin_size_{};
  std::array<std::int64_t, 3> extent_{};  // The number of bins before folding.
  std::array<std::int64_t, 3> bins_{};
  std::vector<std::uint32_t> bin_start_;  // With z fastest, so a run of bins is a run of sites.
  std::vector<std::uint32_t> bin_of_;     // This is each unsorted site's bin.
};

}  // namespace dpsinter
