#include "systems/neighbor_search.h"

#include "systems/atom_error.h"

namespace dpsinter {

void fail_crowded(std::size_t atom, double rcut) {
  fail_at({atom}, "has over {} neighbours within {:g} Å; lengths must be in Å",
          system_limits::neighbors, rcut);
}

void fail_unknown_neighbor(std::size_t atom, int neighbor, std::size_t atoms) {
  fail_at({atom}, "has the neighbour {}, but there are {} atoms", neighbor, atoms);
}

void NeighborSearch::list_types() {
  std::vector<std::uint8_t> present;
  for (const Site& site : sites_) {
    const auto type = static_cast<std::size_t>(site.type);
    if (type >= present.size()) present.resize(type + 1);
    present[type] = 1;
  }
  types_.clear();
  for (std::size_t type = 0; type < present.size(); ++type) {
    if (present[type] != 0) types_.push_back(type);
  }
}

std::span<Neighbor> NeighborSearch::find(std::uint32_t centre,
                                         std::vector<Neighbor>& buffer) const {
  thread_local std::vector<std::uint32_t> proposed;
  const SiteList candidates = propose(centre, proposed);
  if (buffer.size() < candidates.entries.size()) buffer.resize(2 * candidates.entries.size());
  const Vec3 at = sites_[centre].position;
  const double rcut2 = rcut_ * rcut_;
  std::size_t count = 0;
  for (const std::uint32_t entry : candidates.entries) {
    const std::uint32_t site = entry & candidates.mask;
    if (site >= sites_.size())
      fail_unknown_neighbor(sites_[centre].atom, static_cast<int>(site), sites_.size());
    if (site == centre) continue;
    const Vec3 offset = add(sites_[site].position, at, -1);
    // Every candidate is written and only a neighbour is counted, so there is no branch to miss.
    buffer[count] = {dot(offset, offset), site, sites_[site].type};
    count += buffer[count].r2 < rcut2 ? 1 : 0;
  }
  if (count > system_limits::neighbors) fail_crowded(sites_[centre].atom, rcut_);
  return {buffer.data(), count};
}

template <typename T>
bool NeighborSearch::fill(std::uint32_t centre, double range, EdgeBatch<T>& edges) const {
  const SiteList candidates = propose(centre, edges.proposed_);
  edges.add_row(centre);
  EdgeScan<T> scan{.at = sites_[centre].position, .range2 = range * range};
  const bool scan_sorts = edges.types().size() <= scan.lists.size();
  if (scan_sorts) {
    for (const std::size_t type : edges.types()) {
      scan.types[scan.list_count] = type;
      scan.lists[scan.list_count++] = &edges.of_type(type);
    }
  } else {
    edges.unsorted_.starts.assign(2, 0);
    scan.lists[scan.list_count++] = &edges.unsorted_;
  }
  const std::size_t most = candidates.entries.size();
  for (std::size_t i = 0; i < scan.list_count; ++i) scan.lists[i]->reserve_more(most);
  const bool usual = scan_edges(sites_, candidates, scan);
  if (!usual || scan_sorts) return usual;

  const EdgeList<T>& unsorted = edges.unsorted_;
  for (const std::size_t type : edges.types()) edges.of_type(type).reserve_more(unsorted.size());
  for (std::size_t j = 0; j < unsorted.size(); ++j) {
    const std::uint32_t site = unsorted.site[j];
    edges.of_type(sites_[site].type).push(site, unsorted.x[j], unsorted.y[j], unsorted.z[j]);
  }
  return true;
}

template bool NeighborSearch::fill(std::uint32_t, double, EdgeBatch<float>&) const;
template bool NeighborSearch::fill(std::uint32_t, double, EdgeBatch<double>&) const;

}  // namespace dpsinter
