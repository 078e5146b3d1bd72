#include "systems/neighbor_stat.h"

#include <algorithm>
#include <limits>

#include "core/error.h"
#include "core/threads.h"
#include "systems/neighbor_grid.h"
#include "systems/neighbor_selection.h"

namespace dpsinter {
namespace {

// Fewer atoms than this are not worth a thread.
constexpr std::size_t atoms_per_thread = 256;

void merge(NeighborStat& stat, std::optional<double> distance,
           std::span<const std::size_t> counts) {
  if (distance) stat.min_distance = std::min(stat.min_distance.value_or(*distance), *distance);
  for (std::size_t type = 0; type < counts.size(); ++type) {
    stat.max_neighbors[type] = std::max(stat.max_neighbors[type], counts[type]);
  }
}

// With no `slots` nothing is counted, and with one every type is counted in it.
NeighborStat scan(const NeighborGrid& grid, std::span<const std::uint32_t> centres,
                  std::size_t slots) {
  NeighborStat stat{.max_neighbors = std::vector<std::size_t>(slots)};
  std::vector<std::size_t> counts(slots);
  std::vector<Neighbor> buffer;
  double nearest2 = std::numeric_limits<double>::infinity();
  for (const std::uint32_t centre : centres) {
    std::fill(counts.begin(), counts.end(), 0);
    for (const Neighbor& neighbor : grid.find(centre, buffer)) {
      if (neighbor.r2 < min_separation * min_separation) {
        const auto [first, second] =
            std::minmax(grid.sites()[centre].atom, grid.sites()[neighbor.site].atom);
        fail("atoms {} and {} are at the same point", first, second);
      }
      nearest2 = std::min(nearest2, neighbor.r2);
      if (slots > 0) ++counts[slots == 1 ? 0 : neighbor.type];
    }
    merge(stat, std::nullopt, counts);
  }
  if (std::isfinite(nearest2)) stat.min_distance = std::sqrt(nearest2);
  return stat;
}

void add_pairs(NeighborStat& stat, const Frame& frame, double reach, std::size_t slots,
               int threads) {
  NeighborGrid grid;
  grid.build(frame, reach);
  const std::span<const std::uint32_t> centres = grid.centres();
  std::vector<NeighborStat> parts(
      std::clamp<std::size_t>(centres.size() / atoms_per_thread, 1, std::max(threads, 1)));
  parallel_for(parts.size(), threads, [&](std::size_t part) {
    const std::size_t begin = centres.size() * part / parts.size();
    const std::size_t end = centres.size() * (part + 1) / parts.size();
    parts[part] = scan(grid, centres.subspan(begin, end - begin), slots);
  });
  for (const NeighborStat& part : parts) merge(stat, part.min_distance, part.max_neighbors);
}

}  // namespace

void add_frame(NeighborStat& stat, const Frame& frame, double rcut, bool mixed_type, int threads) {
  if (!(rcut > 0 && rcut <= system_limits::coordinate)) {
    fail("the cutoff is {}, expected a positive length in Å", rcut);
  }
  const std::size_t slots = stat.max_neighbors.size();
  for (const int type : frame.types) {
    if (mixed_type || type < static_cast<int>(slots)) continue;
    fail("it has atoms of type {}, but only {} types are counted", type, slots);
  }
  add_pairs(stat, frame, rcut, mixed_type ? std::min<std::size_t>(slots, 1) : slots, threads);

  // The closest pair may lie beyond the cutoff. No pair is inside the last reach, so a search of
  // twice that finds few neighbours.
  for (double reach = rcut;
       reach < stat.min_distance.value_or(closest_pair_reach) && reach < closest_pair_reach;) {
    reach = std::min(std::max(2 * reach, 1.0), closest_pair_reach);
    add_pairs(stat, frame, reach, 0, threads);
  }
}

}  // namespace dpsinter
