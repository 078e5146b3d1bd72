#include "measure/distances.h"

#include <algorithm>
#include <numbers>

#include "systems/neighbor_grid.h"

namespace dpsinter {
namespace {

template <typename Visit>
void for_each_pair(const Frame& frame, double range, std::size_t ntypes, Visit visit) {
  NeighborGrid grid;
  std::vector<Neighbor> buffer;
  grid.build(frame, range);
  for (const std::uint32_t centre : grid.centres()) {
    for (const Neighbor& neighbor : grid.find(centre, buffer))
      visit(grid.sites()[centre].type * ntypes + neighbor.type, neighbor.r2);
  }
}

double sphere(double radius) { return 4 * std::numbers::pi / 3 * radius * radius * radius; }

Frame dimer(const Frame& first, const Frame& second, double distance) {
  Frame frame = first;
  frame.positions = {{0, 0, 0}, {distance, 0, 0}};
  frame.types.push_back(second.types[0]);
  frame.aparam.insert(frame.aparam.end(), second.aparam.begin(), second.aparam.end());
  return frame;
}

}  // namespace

std::vector<double> least_distances(const std::vector<System>& systems, std::size_t ntypes,
                                    double range) {
  std::vector<double> least(ntypes * ntypes, range);
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      for_each_pair(frame, range, ntypes, [&](std::size_t pair, double r2) {
        least[pair] = std::min(least[pair], std::sqrt(r2));
      });
    }
  }
  return least;
}

std::vector<DimerScan> scan_dimers(const std::vector<System>& systems, std::size_t ntypes,
                                   double rcut, std::size_t points) {
  const std::vector<double> least = least_distances(systems, ntypes, rcut);
  std::vector<Frame> alone(ntypes);  // The first atom of each type, with its parameters.
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      for (std::size_t atom = 0; atom < frame.size(); ++atom) {
        const int type = frame.types[atom];
        if (type == virtual_type || alone[type].size() > 0) continue;
        const std::size_t width = frame.aparam.size() / frame.size();
        const double* own = frame.aparam.data() + atom * width;
        alone[type] = {.types = {type}, .fparam = frame.fparam, .aparam = {own, own + width}};
      }
    }
  }
  const auto nearest = [&](std::size_t type) {
    return std::ranges::min(std::span(least).subspan(type * ntypes, ntypes));
  };
  std::vector<DimerScan> scans;
  for (std::size_t a = 0; a < ntypes; ++a) {
    for (std::size_t b = a; b < ntypes; ++b) {
      if (alone[a].size() == 0 || alone[b].size() == 0) continue;
      DimerScan scan{a, b, least[a * ntypes + b] < rcut, {}};
      const double start =
          0.7 * (scan.seen ? least[a * ntypes + b] : std::max(nearest(a), nearest(b)));
      for (std::size_t i = 0; i < points; ++i) {
        const double along = static_cast<double>(i) / static_cast<double>(points);
        scan.frames.push_back(dimer(alone[a], alone[b], start * std::pow(rcut / start, along)));
      }
      scans.push_back(std::move(scan));
    }
  }
  return scans;
}

RadialDistribution::RadialDistribution(std::size_t ntypes, double range, std::size_t bins)
    : ntypes_(ntypes),
      range_(range),
      bins_(bins),
      counts_(ntypes * ntypes * bins),
      densities_(ntypes * ntypes) {}

void RadialDistribution::add(const Frame& frame) {
  for_each_pair(frame, range_, ntypes_, [&](std::size_t pair, double r2) {
    const auto bin = static_cast<std::size_t>(std::sqrt(r2) / range_ * static_cast<double>(bins_));
    counts_[pair * bins_ + std::min(bin, bins_ - 1)] += 1;
  });
  const bool bulk = std::ranges::count(frame.cell.periodic, true) == 3;
  const double volume = bulk ? frame.cell.volume() : sphere(range_);
  std::vector<double> atoms(ntypes_);
  for (const int type : frame.types) {
    if (type != virtual_type) atoms[type] += 1;
  }
  for (std::size_t pair = 0; pair < densities_.size(); ++pair)
    densities_[pair] += atoms[pair / ntypes_] * atoms[pair % ntypes_] / volume;
}

double RadialDistribution::distance(std::size_t bin) const {
  return (static_cast<double>(bin) + 0.5) * range_ / static_cast<double>(bins_);
}

std::vector<double> RadialDistribution::of(std::size_t first, std::size_t second) const {
  const std::size_t pair = first * ntypes_ + second;
  const double half = distance(0);
  std::vector<double> values;
  for (std::size_t bin = 0; bin < bins_ && densities_[pair] > 0; ++bin) {
    const double shell = sphere(distance(bin) + half) - sphere(distance(bin) - half);
    values.push_back(counts_[pair * bins_ + bin] / (densities_[pair] * shell));
  }
  return values;
}

}  // namespace dpsinter
