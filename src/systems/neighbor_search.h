// A neighbour search tells an engine which sites lie around each centre.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "systems/frame.h"
#include "systems/site_scan.h"

namespace dpsinter {

// A grid, a Verlet list and a host's list differ only in how they propose candidates. This class
// measures the candidates' distances, and keeps those inside the cutoff.
class NeighborSearch {
 public:
  virtual ~NeighborSearch() = default;

  // `frame` must be valid. Building again reuses the memory.
  virtual void build(const Frame& frame, double rcut) = 0;

  // Returns the cutoff of the last build().
  double rcut() const { return rcut_; }
  const std::vector<Site>& sites() const { return sites_; }
  // Returns the sites whose energy is wanted. There is at most one for each atom.
  const std::vector<std::uint32_t>& centres() const { return centres_; }
  // Returns the types that the sites have, in rising order.
  const std::vector<std::size_t>& types() const { return types_; }

  // The next two functions take one of centres(), and may be called from many threads at once.

  // Returns every other site closer than the cutoff. The result lies in `buffer`.
  std::span<Neighbor> find(std::uint32_t centre, std::vector<Neighbor>& buffer) const;

  // Adds a row to `edges` with the sites closer than `range`, which is at most the cutoff. This is
  // the fast way, and it gives up on anything unusual, such as two atoms at one point. It then
  // returns false, and the caller must replace the row with what find() gives.
  template <typename T>
  bool fill(std::uint32_t centre, double range, EdgeBatch<T>& edges) const;

 protected:
  // Returns candidates that include all the neighbours of `centre`. The list may lie in `buffer`.
  // Its entries may come from a host program, so they are checked when they are read.
  virtual SiteList propose(std::uint32_t centre, std::vector<std::uint32_t>& buffer) const = 0;
  // build() calls this whenever the sites may have other types than before.
  void list_types();

  double rcut_ = 0;
  std::vector<Site> sites_;
  std::vector<std::uint32_t> centres_;

 private:
  std::vector<std::size_t> types_;
};

[[noreturn]] void fail_crowded(std::size_t atom, double rcut);
[[noreturn]] void fail_unknown_neighbor(std::size_t atom, int neighbor, std::size_t atoms);

}  // namespace dpsinter
