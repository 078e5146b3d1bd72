// The neighbours that a descriptor uses: of each type, the nearest `sel` inside its cutoff.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "systems/neighbor_search.h"

namespace dpsinter {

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

  // Adds the selected neighbours of `centre` to `edges`, as a new row.
  template <typename T>
  void add_row(std::span<const Site> sites, std::uint32_t centre, EdgeBatch<T>& edges) const {
    edges.add_row(centre);
    for (const std::size_t type : edges.types()) {
      EdgeList<T>& list = edges.of_type(type);
      list.reserve_more(count_[type]);
      for (const Neighbor& neighbor : of_type(type)) {
        const auto [x, y, z] = add(sites[neighbor.site].position, sites[centre].position, -1);
        list.push(neighbor.site, static_cast<T>(x), static_cast<T>(y), static_cast<T>(z));
      }
    }
  }

 private:
  void sort_by_type(std::span<const Neighbor> found, double rcut2, std::size_t ntypes);

  std::vector<Neighbor> pooled_;
  std::vector<Neighbor> sorted_;
  std::vector<std::size_t> start_;
  std::vector<std::size_t> count_;
};

}  // namespace dpsinter
