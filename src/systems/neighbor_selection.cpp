#include "systems/neighbor_selection.h"

#include <algorithm>
#include <iterator>
#include <numbers>
#include <utility>

#include "systems/atom_error.h"

namespace dpsinter {
namespace {

// Distances that float32 cannot tell apart are equal, so that rounding does not choose among the
// atoms of one shell. They go by their offset along a direction that no crystal has.
auto nearer_first(std::span<const Site> sites) {
  return [sites](const Neighbor& a, const Neighbor& b) {
    if (const auto left = static_cast<float>(a.r2), right = static_cast<float>(b.r2); left != right)
      return left < right;
    const Vec3 apart = add(sites[a.site].position, sites[b.site].position, -1);
    return dot(apart, {1, 1 / std::numbers::e, 1 / (std::numbers::pi * std::numbers::pi)}) < 0;
  };
}

}  // namespace

void fail_at_same_point(std::size_t one, std::size_t other) {
  fail_at({std::min(one, other), std::max(one, other)}, "are at the same point");
}

bool keep_nearest(std::span<const Site> sites, std::optional<std::size_t> count,
                  std::span<Neighbor>& neighbors) {
  if (!count || neighbors.size() <= *count) return false;
  std::nth_element(neighbors.data(), &neighbors[*count], neighbors.data() + neighbors.size(),
                   nearer_first(sites));
  neighbors = neighbors.first(*count);
  return true;
}

void NeighborSelection::sort_by_type(std::span<const Neighbor> found, double rcut2,
                                     std::size_t ntypes) {
  start_.resize(ntypes);
  count_.assign(ntypes, 0);
  if (sorted_.size() <= found.size()) sorted_.resize(2 * found.size() + 1);
  // A pass for each type is faster than a counting sort, whose counters wait on memory.
  if (ntypes <= 3) {
    Neighbor* out = sorted_.data();
    for (std::size_t type = 0; type < ntypes; ++type) {
      start_[type] = out - sorted_.data();
      for (const Neighbor& neighbor : found) {
        *out = neighbor;
        out += static_cast<int>(neighbor.type == static_cast<std::int32_t>(type)) &
               static_cast<int>(neighbor.r2 < rcut2);
      }
      count_[type] = out - sorted_.data() - start_[type];
    }
    return;
  }
  for (const Neighbor& neighbor : found) ++count_[neighbor.type];
  for (std::size_t type = 0, start = 0; type < ntypes; ++type) {
    start_[type] = start;
    start += std::exchange(count_[type], 0);
  }
  for (const Neighbor& neighbor : found) {
    if (neighbor.r2 < rcut2) sorted_[start_[neighbor.type] + count_[neighbor.type]++] = neighbor;
  }
}

bool NeighborSelection::select(std::span<const Site> sites, std::uint32_t centre,
                               std::span<const Neighbor> found, double rcut,
                               std::span<const std::size_t> sel, std::size_t ntypes) {
  bool dropped = false;
  const bool pooled = sel.size() < ntypes;
  if (pooled && found.size() > sel[0]) {
    pooled_.clear();
    std::ranges::copy_if(found, std::back_inserter(pooled_),
                         [&](const Neighbor& neighbor) { return neighbor.r2 < rcut * rcut; });
    std::span<Neighbor> nearest = pooled_;
    dropped = keep_nearest(sites, sel[0], nearest);
    found = nearest;
  }
  for (const Neighbor& neighbor : found) {
    if (neighbor.r2 < min_separation * min_separation)
      fail_at_same_point(sites[centre].atom, sites[neighbor.site].atom);
  }
  sort_by_type(found, rcut * rcut, ntypes);
  for (std::size_t type = 0; type < ntypes && !pooled; ++type) {
    if (count_[type] <= sel[type]) continue;
    Neighbor* first = sorted_.data() + start_[type];
    std::nth_element(first, first + sel[type], first + count_[type], nearer_first(sites));
    count_[type] = sel[type];
    dropped = true;
  }
  return dropped;
}

}  // namespace dpsinter
