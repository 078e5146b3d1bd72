#include "train/pair_ranges.h"

#include <cmath>

#include "core/error.h"
#include "systems/neighbor_grid.h"

namespace dpsinter::train {
namespace {

void widen_ranges(const Frame& frame, std::size_t ntypes, double reach, PairRanges& ranges) {
  NeighborGrid grid;
  grid.build(frame, reach);
  std::vector<Neighbor> buffer;
  std::vector<double> nearest;
  for (const std::uint32_t centre : grid.centres()) {
    nearest.assign(ntypes, reach);
    for (const Neighbor& neighbor : grid.find(centre, buffer))
      nearest[neighbor.type] = std::min(nearest[neighbor.type], std::sqrt(neighbor.r2));
    for (std::size_t type = 0; type < ntypes; ++type) {
      const std::size_t pair = grid.sites()[centre].type * ntypes + type;
      ranges.shortest[pair] = std::min(ranges.shortest[pair], nearest[type]);
      ranges.longest_to_nearest[pair] = std::max(ranges.longest_to_nearest[pair], nearest[type]);
    }
  }
}

}  // namespace

PairRanges measure_pair_ranges(const DataSet& data, std::size_t ntypes, double reach) {
  PairRanges ranges{std::vector<double>(ntypes * ntypes, reach),
                    std::vector<double>(ntypes * ntypes)};
  for (const DataSystem& system : data.systems) {
    system.for_each_piece([&](const Piece& piece) {
      for (std::size_t i = 0; i < piece.system.frames.size(); ++i) {
        if (system.copies(piece.first + i) == 0) continue;
        with_context(describe_frame(piece.system, i),
                     [&] { widen_ranges(piece.system.frames[i], ntypes, reach, ranges); });
      }
    });
  }
  return ranges;
}

}  // namespace dpsinter::train
