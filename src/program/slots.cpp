#include "program/slots.h"

#include <algorithm>
#include <cmath>

#include "systems/atom_error.h"
#include "systems/neighbor_grid.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::program {
namespace {

void check_slots(const SlotLayout& layout, const Frame& frame) {
  const auto too_many = [](std::size_t slots) { return slots > system_limits::neighbors; };
  if (layout.sel.empty() || (layout.sel.size() != 1 && layout.sel.size() != layout.ntypes) ||
      std::ranges::any_of(layout.sel, too_many) || !std::isfinite(layout.rcut) || layout.rcut <= 0)
    fail("its cutoff or sel is corrupt");
  if (frame.size() > atom_limit)
    fail("{} atoms are past a graph's limit of {}", frame.size(), atom_limit);
  validate(frame);
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] < static_cast<std::int64_t>(layout.ntypes)) continue;
    fail_at({atom}, "has type {}, but the model's types are 0 to {}", frame.types[atom],
            layout.ntypes - 1);
  }
}

}  // namespace

SlotLayout slots_of(const Model& model) {
  return {model.ntypes, model.rcut(), model.blocks.at(0).sel, model.max_neighbors};
}

Slots fill_slots(const SlotLayout& layout, const Frame& frame) {
  check_slots(layout, frame);
  const std::size_t count = layout.count();
  Slots slots{std::vector<double>(3 * count * frame.size()),
              std::vector<double>(count * frame.size(), -1)};
  NeighborGrid grid;
  grid.build(frame, layout.rcut);
  const std::vector<Site>& sites = grid.sites();
  NeighborSelection selection;
  std::vector<Neighbor> buffer;
  for (const std::uint32_t centre : grid.centres()) {
    std::span<Neighbor> found = grid.find(centre, buffer);
    bool dropped = keep_nearest(sites, layout.max_neighbors, found);
    dropped |= selection.select(sites, centre, found, layout.rcut, layout.sel, layout.ntypes);
    slots.overflowed_atoms += dropped ? 1 : 0;
    std::size_t slot = count * sites[centre].atom;
    for (std::size_t type = 0; type < layout.ntypes; ++type) {
      const std::size_t start = slot;
      for (const Neighbor& neighbor : selection.of_type(type)) {
        const Site& site = sites[neighbor.site];
        std::ranges::copy(add(site.position, sites[centre].position, -1), &slots.offsets[3 * slot]);
        slots.neighbors[slot++] = site.atom;
      }
      if (layout.sel.size() > 1) slot = start + layout.sel[type];
    }
  }
  return slots;
}

}  // namespace dpsinter::program
