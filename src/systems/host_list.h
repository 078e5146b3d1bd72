// Neighbours from the list of a host program, such as LAMMPS.
#pragma once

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
  };

  // They must stay as they are from build() until the last find().
  void use(const Lists& lists) { lists_ = lists; }

  void build(const Frame& frame, double rcut) override;
  std::span<Neighbor> find(std::uint32_t centre, std::vector<Neighbor>& buffer) const override;

 private:
  Lists lists_;
  double rcut_ = 0;
  std::vector<std::uint32_t> site_of_;  // By atom.
  std::vector<bool> listed_;
};

}  // namespace dpsinter
