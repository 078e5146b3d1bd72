#include "systems/host_list.h"

namespace dpsinter {
namespace {

constexpr std::uint32_t no_site = ~std::uint32_t{0};

}  // namespace

void HostList::build(const Frame& frame, double rcut) {
  rcut_ = rcut;
  sites_.clear();
  site_of_.assign(frame.size(), no_site);
  for (std::uint32_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] == virtual_type) continue;
    site_of_[atom] = static_cast<std::uint32_t>(sites_.size());
    sites_.push_back({frame.positions[atom], atom, frame.types[atom]});
  }
  centres_.clear();
  listed_.assign(frame.size(), false);
  for (const int centre : lists_.centres) {
    const auto atom = static_cast<std::size_t>(centre);
    if (atom >= frame.size()) {
      fail("the neighbour list has the centre {}, but there are {} atoms", centre, frame.size());
    }
    if (listed_[atom]) fail_at({atom}, "is a centre of the neighbour list twice");
    listed_[atom] = true;
    if (site_of_[atom] == no_site) continue;
    const int count = lists_.counts[atom];
    if (static_cast<std::size_t>(count) > system_limits::neighbors) {
      fail_at({atom}, "has {} listed neighbours, expected 0 to {}", count,
              system_limits::neighbors);
    }
    if (count > 0 && lists_.neighbors[atom] == nullptr) fail_at({atom}, "has a null list");
    centres_.push_back(site_of_[atom]);
  }
}

std::span<Neighbor> HostList::find(std::uint32_t centre, std::vector<Neighbor>& buffer) const {
  const Site at = sites_[centre];
  const std::span<const int> entries(lists_.neighbors[at.atom], lists_.counts[at.atom]);
  if (buffer.size() < entries.size()) buffer.resize(2 * entries.size());
  const std::span<const std::uint32_t> site_of = site_of_;
  const Site* sites = sites_.data();
  const double rcut2 = rcut_ * rcut_;
  const Lists lists = lists_;
  Neighbor* out = buffer.data();
  for (const int entry : entries) {
    const std::size_t atom = lists.atom_of(at.atom, entry, site_of.size());
    if (site_of[atom] != no_site)
      keep_if_near(sites, centre, at.position, site_of[atom], rcut2, out);
  }
  return {buffer.data(), out};
}

}  // namespace dpsinter
