// The neighbours that a descriptor uses: of each type, the nearest `sel` inside its cutoff.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "systems/neighbor_search.h"

namespace dpsinter {

// Two atoms closer than this, in Å, are at one point.
inline constexpr double min_separation = 1e-6;

[[noreturn]] void fail_at_same_point(std::size_t one, std::size_t other);

// Cuts `neighbors` down to the nearest `count`, of any types. Returns whether any were dropped.
bool keep_nearest(std::span<const Site> sites, std::optional<std::size_t> count,
                  std::span<Neighbor>& neighbors);

class NeighborSelection {
 public:
  // Sorts `found`, the neighbours of `centre`, by type. Returns whether any were dropped for lack
  // of slots. Ties in distance go by direction, never by the order of atoms. Fails if a neighbour
  // is at the centre's own position. A `sel` of one number is for all types together.
  bool select(std::span<const Site> sites, std::uint32_t centre, std::span<const Neighbor> found,
              double rcut, std::span<const std::size_t> sel, std::size_t ntypes);

  std::span<const Neighbor> of_type(std::size_t type) const {
    return {sorted_.data() + start_[type], count_[type]};
  }

 private:
  void sort_by_type(std::span<const Neighbor> found, double rcut2, std::size_t ntypes);

  std::vector<Neighbor> pooled_;
  std::vector<Neighbor> sorted_;
  std::vector<std::size_t> start_;
  std::vector<std::size_t> count_;
};

}  // namespace dpsinter
