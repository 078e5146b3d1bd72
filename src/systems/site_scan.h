// A scan picks the sites near a point out of a set of candidates, with the widest vectors that the
// CPU has.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "systems/edge_batch.h"
#include "systems/site.h"

namespace dpsinter {

// Rough sites hold the sites' offsets from an origin in float32, with one array for each axis.
struct RoughSites {
  // A scan reads and writes whole vectors, which have at most this many lanes.
  static constexpr std::size_t padding = 16;

  void assign(std::span<const Site> sites, const Vec3& origin);

  std::array<std::vector<float>, 3> position;
  // Rounding changes no distance by more than this.
  double error = 0;
};

struct SiteRun {
  std::uint32_t begin;
  std::uint32_t end;
};

// The bits of an entry that are in `mask` give a site's index.
struct SiteList {
  std::span<const std::uint32_t> entries;
  std::uint32_t mask = ~std::uint32_t{0};
};

// Returns the sites of the runs, other than `centre`, that may be within `reach` of it. They are in
// their order, and lie in `buffer`.
std::span<const std::uint32_t> sift_runs(const RoughSites& sites, std::span<const SiteRun> runs,
                                         std::uint32_t centre, double reach,
                                         std::vector<std::uint32_t>& buffer);

// An edge scan adds the edges from `at` that are shorter than the range to the last row of some
// lists. A single list takes every edge. Otherwise lists[i] takes the neighbours of types[i].
template <typename T>
struct EdgeScan {
  // Each list costs a store for every candidate, so more types are better sorted afterwards.
  static constexpr std::size_t most_lists = 3;

  Vec3 at;
  double range2;
  std::size_t list_count = 0;
  // Each list must have room for all the candidates.
  std::array<EdgeList<T>*, most_lists> lists{};
  std::array<std::size_t, most_lists> types{};
};

// These return false, and leave the row unfinished, if a candidate is at the point itself, if an
// entry names no site, or if the list is shorter than a vector.
bool scan_edges(std::span<const Site> sites, const SiteList& list, const EdgeScan<float>& scan);
bool scan_edges(std::span<const Site> sites, const SiteList& list, const EdgeScan<double>& scan);

}  // namespace dpsinter
