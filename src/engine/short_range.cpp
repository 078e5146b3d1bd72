#include "engine/short_range.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "systems/atom_error.h"

namespace dpsinter {
namespace {

// The pair's energy, which is zero past the table.
Dual look_up(const ShortRange& table, std::size_t pair, double r) {
  const double place = (r - table.start) / table.step;
  if (place >= static_cast<double>(table.intervals())) return {0, 0};
  const auto interval = static_cast<std::size_t>(place);
  const double t = place - static_cast<double>(interval);
  const double* c = &table.coefficients.values[4 * (pair * table.intervals() + interval)];
  return {((c[0] * t + c[1]) * t + c[2]) * t + c[3],
          ((3 * c[0] * t + 2 * c[1]) * t + c[2]) / table.step};
}

}  // namespace

void fail_inside_table(std::size_t one, std::size_t other, double r, double start) {
  fail_at({std::min(one, other), std::max(one, other)},
          "are {:.3g} Å apart, and the short-range table starts at {:g} Å", r, start);
}

void ShortRangeTerm::prepare(const Model& model, std::span<const Site> sites, std::uint32_t centre,
                             std::span<const Neighbor> neighbors) {
  near_.clear();
  weight_ = 0;
  if (!model.short_range) return;
  // The soft minimum of the distances is never below the least of them.
  const ShortRange& table = *model.short_range;
  const double reach = std::max(table.outer, table.start);
  if (std::ranges::none_of(neighbors, [&](const Neighbor& n) { return n.r2 < reach * reach; }))
    return;

  const Block& block = model.blocks[table.block];
  const std::size_t own = sites[centre].type;
  const std::array all = {neighbors.size()};
  const double range = table.from_graph ? block.range() : model.rcut();
  selection_.select(sites, centre, neighbors, range,
                    table.from_graph ? std::span<const std::size_t>(block.sel) : all, block.ntypes);
  energy_ = table.bias[own];
  split_virial_ = table.from_graph;
  double nearest = range;
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    if (block.pair(own, type).exclusion == Exclusion::hidden && !table.from_graph) continue;
    for (const Neighbor& neighbor : selection_.of_type(type)) {
      const Vec3 offset = add(sites[neighbor.site].position, sites[centre].position, -1);
      const double r = norm(offset);
      if (r < table.start)
        fail_inside_table(sites[centre].atom, sites[neighbor.site].atom, r, table.start);
      const Dual pair = look_up(table, own * block.ntypes + type, r);
      energy_ += pair.value / 2;
      near_.push_back({neighbor.site, offset, r, pair.slope / 2, 0});
      nearest = std::min(nearest, r);
    }
  }
  if (!near_.empty()) soften(table, nearest);
}

// λ falls from 1 to 0 as σ = Σ r·exp(-r/α) / Σ exp(-r/α) goes from `inner` to `outer`.
void ShortRangeTerm::soften(const ShortRange& table, double nearest) {
  const auto decay = [&](const Near& pair) { return std::exp((nearest - pair.r) / table.alpha); };
  double total = 0;
  double sigma = 0;
  for (const Near& pair : near_) {
    total += decay(pair);
    sigma += pair.r * decay(pair);
  }
  sigma /= total;
  const double width = table.outer - table.inner;
  const double u = std::clamp((table.outer - sigma) / width, 0.0, 1.0);
  weight_ = u * u * u * (10 - 15 * u + 6 * u * u);
  const double slope = -30 * u * u * (1 - u) * (1 - u) / width;
  for (Near& pair : near_)
    pair.weight_slope = slope * decay(pair) / total * (1 + (sigma - pair.r) / table.alpha);
}

std::vector<ShortRangeTerm::Pair> ShortRangeTerm::pairs(double network_energy) const {
  std::vector<Pair> found;
  if (weight_ == 0) return found;
  for (const Near& pair : near_) {
    const double direct = weight_ * pair.table_slope;
    const double slope = direct + (energy_ - network_energy) * pair.weight_slope;
    found.push_back({pair.site, pair.offset, scaled(pair.offset, slope / pair.r),
                     scaled(pair.offset, split_virial_ ? direct / (2 * pair.r) : 0)});
  }
  return found;
}

}  // namespace dpsinter
