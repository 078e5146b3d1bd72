#include "systems/neighbor_grid.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "systems/atom_error.h"

namespace dpsinter {
namespace {

// Bins per cutoff. A search scans whole runs along z, so thin bins cost nothing there.
constexpr Vec3 bins_per_cutoff = {1.0, 1.0, 8};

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
  columns_.assign(sites_);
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
      position = add(position, basis[axis], -std::floor(dot(inverse[axis], position)));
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
    bin_size_[axis] = std::max(rcut_, 0.01) / bins_per_cutoff[axis];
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
  slot_of_.resize(unsorted_.size());
  for (std::size_t index = 0; index < unsorted_.size(); ++index) {
    std::int64_t bin = 0;
    for (int axis = 0; axis < 3; ++axis) {
      bin = bin * bins_[axis] + fold(bin_along(axis, unsorted_[index].position[axis]), bins_[axis]);
    }
    slot_of_[index] = static_cast<std::uint32_t>(bin);
    ++bin_start_[bin + 2];
  }
  std::partial_sum(bin_start_.begin(), bin_start_.end(), bin_start_.begin());
  sites_.resize(unsorted_.size());
  centres_.assign(unsorted_.size(), 0);
  for (std::size_t index = 0; index < unsorted_.size(); ++index) {
    const std::uint32_t slot = bin_start_[slot_of_[index] + 1]++;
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

void NeighborGrid::propose(std::uint32_t centre, Candidates& candidates) const {
  const Vec3 at = sites_[centre].position;
  const double reach = rcut_ * cutoff_slack;
  candidates.columns = &columns_;
  std::size_t used = 0;
  const auto add_run = [&](std::int64_t first_bin, std::int64_t last_bin) {
    SiteRun run{bin_start_[first_bin], bin_start_[last_bin + 1]};
    if (centre - run.begin < run.end - run.begin)
      candidates.runs[used++] = {std::exchange(run.begin, centre + 1), centre};
    candidates.runs[used++] = run;
  };
  // The squared distance from the centre to a slab of bins.
  const auto gap2 = [&](int axis, std::int64_t bin) {
    const double middle = origin_[axis] + (static_cast<double>(bin) + 0.5) * bin_size_[axis];
    const double gap = std::max(std::abs(at[axis] - middle) - bin_size_[axis] / 2, 0.0);
    return gap * gap;
  };

  const std::int64_t last_x = bin_along(0, at[0] + reach);
  const std::int64_t first_y = bin_along(1, at[1] - reach);
  const std::int64_t last_y = bin_along(1, at[1] + reach);
  for (std::int64_t x = bin_along(0, at[0] - reach); x <= last_x; ++x) {
    for (std::int64_t y = first_y; y <= last_y; ++y) {
      const double left = reach * reach - gap2(0, x) - gap2(1, y);
      if (left <= 0) continue;
      const double half = std::sqrt(left);
      const std::int64_t column = (fold(x, bins_[0]) * bins_[1] + fold(y, bins_[1])) * bins_[2];
      const std::int64_t low = fold(bin_along(2, at[2] - half), bins_[2]);
      const std::int64_t high = fold(bin_along(2, at[2] + half), bins_[2]);
      if (high < low) add_run(column, column + high);
      add_run(column + low, column + (high < low ? bins_[2] - 1 : high));
    }
  }
  candidates.run_count = used;
}

}  // namespace dpsinter
