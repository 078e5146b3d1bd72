// A neighbour search tells an engine which sites lie around each centre.
#pragma once

#include <array>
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
  static constexpr std::uint32_t no_site = ~std::uint32_t{0};

  // The candidates of a centre include all its neighbours. They are runs of sites if there are
  // `columns`, and otherwise a list.
  struct Candidates {
    // A grid has five columns of bins along x and along y, each of which may wrap round, and it
    // cuts one run in two to leave out the centre.
    static constexpr std::size_t most_runs = 5 * 5 * 2 + 1;

    const SiteColumns* columns = nullptr;
    std::array<SiteRun, most_runs> runs;
    std::size_t run_count = 0;
    // The entries may come from a host program, so they are checked when they are read.
    SiteList list;
    // Unless this is empty, an entry names an atom, and this gives its site or `no_site`.
    std::span<const std::uint32_t> site_of;

    std::span<const SiteRun> used_runs() const { return {runs.data(), run_count}; }
    std::size_t size() const;
  };

  virtual void propose(std::uint32_t centre, Candidates& candidates) const = 0;
  // build() calls this whenever the sites may have other types than before.
  void list_types();

  // This is the cutoff of the last build().
  double rcut_ = 0;
  std::vector<Site> sites_;
  std::vector<std::uint32_t> centres_;

 private:
  std::uint32_t site_of_entry(std::uint32_t centre, const Candidates& candidates,
                              std::uint32_t entry) const;

  std::vector<std::size_t> types_;
};

[[noreturn]] void fail_crowded(std::size_t atom, double rcut);
[[noreturn]] void fail_unknown_neighbor(std::size_t atom, int neighbor, std::size_t atoms);

}  // namespace dpsinter
