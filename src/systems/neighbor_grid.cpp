#include "systems/neighbor_grid.h"

#include <algorithm>
#include <numeric>

#include "systems/atom_error.h"

namespace dpsinter {
namespace {

// Bins per cutoff. A search scans whole runs along z, so thin bins cost nothing there.
constexpr Vec3 bins_per_cutoff = {1.0, 1.0, 8};

// A search measures in ticks, which are whole numbers, and so needs no square root.
constexpr std::int64_t ticks_per_bin = 32;

// This is half of the chord that the cutoff's sphere cuts from a line along z, in ticks along z and
// rounded up. Its index is the line's squared distance from the centre, in ticks along x and y.
constexpr auto half_chords = [] {
  constexpr auto stretch = static_cast<std::int64_t>(bins_per_cutoff[2]);
  constexpr std::int64_t radius2 = ticks_per_bin * ticks_per_bin;
  std::array<std::int16_t, 2 * radius2> chords{};
  std::int64_t half = 0;
  for (std::int64_t gap2 = radius2; gap2 >= 0; --gap2) {
    while (half * half < stretch * stretch * (radius2 - gap2)) ++half;
    chords[gap2] = static_cast<std::int16_t>(half);
  }
  return chords;
}();

std::int64_t fold(std::int64_t bin, std::int64_t period) {
  return bin < period ? bin : bin % period;
}

}  // namespace

Vec3 cutoff_margins(const Frame& frame, const Mat3& inverse, double rcut) {
  const std::array<bool, 3>& periodic = frame.cell.periodic;
  Vec3 margin{};
  double own_images = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (periodic[axis]) margin[axis] = rcut * cutoff_slack * norm(inverse[axis]);
    own_images *= std::max(2 * margin[axis], 1.0);
  }
  const bool fills_space = periodic[0] && periodic[1] && periodic[2];
  const double density =
      fills_space ? static_cast<double>(frame.real_atoms()) / frame.cell.volume() : 0;
  if (std::max(own_images, 4 * density * std::pow(rcut, 3)) > system_limits::neighbors) {
    fail(
        "the cell is so small that an atom has over {} neighbours within {:g} Å; lengths must be "
        "in Å",
        system_limits::neighbors, rcut);
  }
  return margin;
}

void NeighborGrid::build(const Frame& frame, double rcut) {
  rcut_ = rcut;
  place_images(frame);
  choose_bins();
  sort_into_bins(frame.real_atoms());
  if (!frame.ghosts.empty())
    std::erase_if(centres_, [&](std::uint32_t site) { return frame.ghosts[sites_[site].atom]; });
  rough_.assign(sites_, origin_);
  list_types();
}

void NeighborGrid::place_images(const Frame& frame) {
  const Mat3 basis = reduced_basis(frame.cell);
  const Mat3 inverse = reciprocal(basis);
  const std::array<bool, 3>& periodic = frame.cell.periodic;
  const Vec3 margin = cutoff_margins(frame, inverse, rcut_);
  double all_images = 1;
  for (const double one : margin) all_images *= 1 + 2 * one;
  const auto atoms = static_cast<double>(frame.real_atoms());
  if (atoms * all_images > system_limits::sites) {
    fail("the atoms and their periodic images are past the limit of {}", system_limits::sites);
  }

  unsorted_.clear();
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] == virtual_type) continue;
    Vec3 position = frame.positions[atom];
    for (int axis = 0; axis < 3; ++axis) {
      if (!periodic[axis]) continue;
      const double fraction = dot(inverse[axis], position);
      if (fraction < 0 || fraction >= 1)
        position = add(position, basis[axis], -std::floor(fraction));
    }
    unsorted_.push_back({position, static_cast<std::uint32_t>(atom), frame.types[atom]});
  }
  // Images along one axis are imaged again along the next, which fills edges and corners.
  for (int axis = 0; axis < 3; ++axis) {
    if (!periodic[axis]) continue;
    const std::size_t count = unsorted_.size();
    for (std::size_t index = 0; index < count; ++index) {
      const Site site = unsorted_[index];
      const double fraction = dot(inverse[axis], site.position);
      for (int shift = 1; fraction + shift <= 1 + margin[axis]; ++shift) {
        unsorted_.push_back({add(site.position, basis[axis], shift), site.atom, site.type});
      }
      for (int shift = -1; fraction + shift >= -margin[axis]; --shift) {
        unsorted_.push_back({add(site.position, basis[axis], shift), site.atom, site.type});
      }
    }
  }
}

void NeighborGrid::choose_bins() {
  origin_ = unsorted_.empty() ? Vec3{} : unsorted_.front().position;
  Vec3 top = origin_;
  for (const Site& site : unsorted_) {
    for (int axis = 0; axis < 3; ++axis) {
      origin_[axis] = std::min(origin_[axis], site.position[axis]);
      top[axis] = std::max(top[axis], site.position[axis]);
    }
  }
  Vec3 period{};
  for (int axis = 0; axis < 3; ++axis) {
    bin_size_[axis] = std::max(rcut_ * cutoff_slack, 0.01) / bins_per_cutoff[axis];
    inverse_bin_size_[axis] = 1 / bin_size_[axis];
    period[axis] = std::floor((top[axis] - origin_[axis]) * inverse_bin_size_[axis]) + 1;
    extent_[axis] = static_cast<std::int64_t>(period[axis]);
  }
  // Only the longest side is halved, and the budget holds a cube of six cutoffs, so a folded side
  // is over three cutoffs long and one search never meets a bin twice.
  const double smallest = 216 * bins_per_cutoff[0] * bins_per_cutoff[1] * bins_per_cutoff[2];
  const double budget = std::min(smallest + 8 * static_cast<double>(unsorted_.size()), 2e9);
  while (period[0] * period[1] * period[2] > budget) {
    int longest = 0;
    for (int axis = 1; axis < 3; ++axis) {
      if (period[axis] * bin_size_[axis] > period[longest] * bin_size_[longest]) longest = axis;
    }
    period[longest] = std::ceil(period[longest] / 2);
  }
  for (int axis = 0; axis < 3; ++axis) bins_[axis] = static_cast<std::int64_t>(period[axis]);
}

std::int64_t NeighborGrid::bin_along(int axis, double coordinate) const {
  const auto bin =
      static_cast<std::int64_t>((coordinate - origin_[axis]) * inverse_bin_size_[axis]);
  return std::clamp<std::int64_t>(bin, 0, extent_[axis] - 1);
}

void NeighborGrid::sort_into_bins(std::size_t atoms) {
  // A counting sort. Counts start two places up, so that placing the sites leaves each bin's start.
  bin_start_.assign(bins_[0] * bins_[1] * bins_[2] + 2, 0);
  bin_of_.resize(unsorted_.size());
  for (std::size_t index = 0; index < unsorted_.size(); ++index) {
    std::int64_t bin = 0;
    for (int axis = 0; axis < 3; ++axis) {
      bin = bin * bins_[axis] + fold(bin_along(axis, unsorted_[index].position[axis]), bins_[axis]);
    }
    bin_of_[index] = static_cast<std::uint32_t>(bin);
    ++bin_start_[bin + 2];
  }
  std::partial_sum(bin_start_.begin(), bin_start_.end(), bin_start_.begin());
  sites_.resize(unsorted_.size());
  centres_.assign(unsorted_.size(), 0);
  for (std::size_t index = 0; index < unsorted_.size(); ++index) {
    const std::uint32_t slot = bin_start_[bin_of_[index] + 1]++;
    sites_[slot] = unsorted_[index];
    centres_[slot] = index < atoms ? 1 : 0;
  }
  std::size_t count = 0;
  for (std::size_t slot = 0; slot < centres_.size(); ++slot) {
    const std::uint32_t is_atom = centres_[slot];
    centres_[count] = static_cast<std::uint32_t>(slot);
    count += is_atom;
  }
  centres_.resize(count);
}

SiteList NeighborGrid::propose(std::uint32_t centre, std::vector<std::uint32_t>& buffer) const {
  const auto tick_along = [&](int axis) {
    const double bins = (sites_[centre].position[axis] - origin_[axis]) * inverse_bin_size_[axis];
    return static_cast<std::int64_t>(bins * ticks_per_bin);
  };
  // A slab is a layer of bins along x or y. The sphere meets the centre's own and the two beside
  // it.
  struct Slab {
    std::int64_t first_bin;
    std::int64_t gap2;  // This is the squared distance from the centre, rounded down.
  };
  constexpr std::size_t most_slabs = 3;
  static_assert(bins_per_cutoff[0] == 1 && bins_per_cutoff[1] == 1);
  const auto list_slabs = [&](int axis, std::int64_t stride, std::array<Slab, most_slabs>& slabs) {
    const std::int64_t bin = tick_along(axis) / ticks_per_bin;
    const std::int64_t below = tick_along(axis) % ticks_per_bin;
    std::size_t count = 0;
    const auto add = [&](std::int64_t slab, std::int64_t gap) {
      slabs[count++] = {fold(slab, bins_[axis]) * stride, gap * gap};
    };
    if (bin > 0) add(bin - 1, below);
    add(bin, 0);
    if (bin + 1 < extent_[axis]) add(bin + 1, ticks_per_bin - 1 - below);
    return std::span(slabs).first(count);
  };
  std::array<Slab, most_slabs> x_slabs;
  std::array<Slab, most_slabs> y_slabs;
  const std::span<const Slab> along_x = list_slabs(0, bins_[1] * bins_[2], x_slabs);
  const std::span<const Slab> along_y = list_slabs(1, bins_[2], y_slabs);

  // Two slabs share a column of bins, which gives one run of sites, or two if it wraps round. A
  // column that the sphere misses gives a single bin, which costs less than a missed branch.
  std::array<SiteRun, 2 * most_slabs * most_slabs> runs;
  std::size_t used = 0;
  const std::int64_t middle = tick_along(2);
  const std::int64_t top = extent_[2] * ticks_per_bin - 1;
  const bool folds = bins_[2] < extent_[2];
  for (const Slab& x : along_x) {
    for (const Slab& y : along_y) {
      const std::int64_t half = half_chords[x.gap2 + y.gap2];
      const std::uint32_t* starts = &bin_start_[x.first_bin + y.first_bin];
      std::int64_t low = std::max<std::int64_t>(middle - half, 0) / ticks_per_bin;
      std::int64_t high = std::min(middle + half, top) / ticks_per_bin;
      if (!folds) {
        runs[used++] = {starts[low], starts[high + 1]};
        continue;
      }
      low %= bins_[2];
      high %= bins_[2];
      if (high < low) runs[used++] = {starts[0], starts[high + 1]};
      runs[used++] = {starts[low], starts[high < low ? bins_[2] : high + 1]};
    }
  }
  return {sift_runs(rough_, std::span(runs).first(used), centre, rcut_ * cutoff_slack, buffer)};
}

}  // namespace dpsinter
