// Neighbour search in time and memory linear in atoms, for any cell.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

// An atom, wrapped into the cell, or one of its periodic images.
struct Site {
  Vec3 position;
  std::uint32_t atom;
  std::int32_t type;
};

// A site inside the cutoff of a centre.
struct Neighbor {
  double r2;  // The squared distance.
  std::uint32_t site;
  std::int32_t type;
};

// Sites sorted into Cartesian bins. It holds no lists: neighbours are found when they are asked
// for. Building it again reuses its memory, and find() may be called from many threads.
class NeighborGrid {
 public:
  // `frame` must be valid. Virtual atoms are left out.
  void build(const Frame& frame, double rcut);

  // Sites that are close in space are mostly close in this order.
  const std::vector<Site>& sites() const { return sites_; }
  // The sites that are atoms and not images, rising.
  const std::vector<std::uint32_t>& centres() const { return centres_; }

  // Every other site closer than the cutoff to `centre`. The result lies in `buffer`.
  std::span<Neighbor> find(std::uint32_t centre, std::vector<Neighbor>& buffer) const;

 private:
  void place_images(const Frame& frame);
  void choose_bins();
  void sort_into_bins(std::size_t atoms);
  std::int64_t bin_along(int axis, double coordinate) const;

  double rcut_ = 0;
  std::vector<Site> unsorted_;  // The atoms first, and then their images.
  std::vector<Site> sites_;
  std::vector<std::uint32_t> centres_;

  // Bins repeat with a period of `bins_`, so atoms spread thinly over a vast region need no vast
  // grid. Sites that share a bin only through that folding are rejected by their distance.
  Vec3 origin_{};
  Vec3 bin_size_{};
  Vec3 inverse_bin_size_{};
  std::array<std::int64_t, 3> extent_{};  // The number of bins before folding.
  std::array<std::int64_t, 3> bins_{};
  std::vector<std::uint32_t> bin_start_;  // With z fastest, so a run of bins is a run of sites.
  std::vector<std::uint32_t> slot_of_;    // Of each unsorted site: its bin, and then its place.
};

}  // namespace dpsinter
