// Where an engine gets each atom's neighbours from.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

// An atom, or one of its periodic images. Virtual atoms have none.
struct Site {
  Vec3 position;
  std::uint32_t atom;
  std::int32_t type;
};

// A site inside the cutoff of a centre.
struct Neighbor {
  double r2;  // The squared distance.
  std::uint32_t site;
  std::int32_t type;
};

class NeighborSearch {
 public:
  virtual ~NeighborSearch() = default;

  // `frame` must be valid. Building again reuses the memory.
  virtual void build(const Frame& frame, double rcut) = 0;

  const std::vector<Site>& sites() const { return sites_; }
  // The sites whose energy is wanted, at most one for each atom.
  const std::vector<std::uint32_t>& centres() const { return centres_; }

  // Every other site closer than the cutoff to `centre`, which is one of centres(). The result lies
  // in `buffer`. It may be called from many threads.
  virtual std::span<Neighbor> find(std::uint32_t centre, std::vector<Neighbor>& buffer) const = 0;

 protected:
  // Writes `site` to `out`, and moves `out` on if it is a neighbour. There is no branch to miss.
  static void keep_if_near(const Site* sites, std::uint32_t centre, const Vec3& at,
                           std::uint32_t site, double rcut2, Neighbor*& out) {
    const Vec3 offset = add(sites[site].position, at, -1);
    const double r2 = dot(offset, offset);
    *out = {r2, site, sites[site].type};
    out += static_cast<int>(r2 < rcut2) & static_cast<int>(site != centre);
  }

  std::vector<Site> sites_;
  std::vector<std::uint32_t> centres_;
};

}  // namespace dpsinter
