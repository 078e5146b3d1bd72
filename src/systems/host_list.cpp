#include "systems/host_list.h"

namespace dpsinter {

void HostList::build(const Frame& frame, double rcut) {
  rcut_ = rcut;
  sites_.resize(frame.size());
  std::size_t real = 0;
  for (std::uint32_t atom = 0; atom < frame.size(); ++atom) {
    sites_[real] = {frame.positions[atom], atom, frame.types[atom]};
    real += frame.types[atom] == virtual_type ? 0 : 1;
  }
  sites_.resize(real);
  site_of_.assign(real < frame.size() ? frame.size() : 0, no_site);
  if (!site_of_.empty()) {
    for (std::uint32_t site = 0; site < real; ++site) site_of_[sites_[site].atom] = site;
  }
  list_types();
  centres_.clear();
  listed_.assign(frame.size(), 0);
  for (const int centre : lists_.centres) {
    const auto atom = static_cast<std::size_t>(centre);
    if (atom >= frame.size()) {
      fail("the neighbour list has the centre {}, but there are {} atoms", centre, frame.size());
    }
    if (listed_[atom] != 0) fail_at({atom}, "is a centre of the neighbour list twice");
    listed_[atom] = 1;
    const std::uint32_t site = site_of_.empty() ? centre : site_of_[atom];
    if (site == no_site) continue;
    const int count = lists_.counts[atom];
    if (static_cast<std::size_t>(count) > system_limits::neighbors) {
      fail_at({atom}, "has {} listed neighbours, expected 0 to {}", count,
              system_limits::neighbors);
    }
    if (count > 0 && lists_.neighbors[atom] == nullptr) fail_at({atom}, "has a null list");
    centres_.push_back(site);
  }
}

void HostList::propose(std::uint32_t centre, Candidates& candidates) const {
  const std::uint32_t atom = sites_[centre].atom;
  const auto* entries = reinterpret_cast<const std::uint32_t*>(lists_.neighbors[atom]);
  candidates.list = {{entries, static_cast<std::size_t>(lists_.counts[atom])},
                     static_cast<std::uint32_t>(lists_.mask)};
  candidates.site_of = site_of_;
}

}  // namespace dpsinter
