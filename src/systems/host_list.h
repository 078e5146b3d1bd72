// Neighbours from the list of a host program, such as LAMMPS.
#pragma once

#include "systems/atom_error.h"
#include "systems/neighbor_search.h"

namespace dpsinter {

// The frame holds the host's own atoms and its ghost atoms, and its cell is not used.
class HostList final : public NeighborSearch {
 public:
  // The host's arrays. Each list is full, not half, and may reach past the cutoff.
  struct Lists {
    std::span<const int> centres;
    const int* counts = nullptr;            // [atom], read for centres only
    const int* const* neighbors = nullptr;  // [atom][count], likewise
    int mask = ~0;                          // The bits of an entry that are an atom's index.
    std::size_t revision = 0;  // Unless it is zero, lists of one revision are the same.

    // The index in a centre's entry. Fails unless it is below `atoms`.
    std::size_t atom_of(std::size_t centre, int entry, std::size_t atoms) const {
      const auto atom = static_cast<std::size_t>(entry & mask);
      if (atom >= atoms) fail_unknown_neighbor(centre, entry & mask, atoms);
      return atom;
    }
  };

  // They must stay as they are from build() until the last find() or fill().
  void use(const Lists& lists) { lists_ = lists; }
  const Lists& lists() const { return lists_; }

  void build(const Frame& frame, double rcut) override;

 private:
  SiteList propose(std::uint32_t centre, std::vector<std::uint32_t>& buffer) const override;
  Lists lists_;
  // This gives each atom's site. It is empty if no atom is virtual, and atoms are then sites.
  std::vector<std::uint32_t> site_of_;
  std::vector<std::uint8_t> listed_;
};

}  // namespace dpsinter
