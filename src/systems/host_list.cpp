#include "systems/host_list.h"

namespace dpsinter {

namespace {

constexpr std::uint32_t no_site = ~std::uint32_t{0};

}  // namespace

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

SiteList HostList::propose(std::uint32_t centre, std::vector<std::uint32_t>& buffer) const {
  const std::uint32_t atom = sites_[centre].atom;
  const std::span<const int> entries(lists_.neighbors[atom], lists_.counts[atom]);
  if (site_of_.empty()) {
    return {{reinterpret_cast<const std::uint32_t*>(entries.data()), entries.size()},
            static_cast<std::uint32_t>(lists_.mask)};
  }
  buffer.clear();
  for (const int entry : entries) {
    const std::uint32_t site = site_of_[lists_.atom_of(atom, entry, site_of_.size())];
    if (site != no_site) buffer.push_back(site);
  }
  return {buffer};
}

}  // namespace dpsinter
