// The distances between the atoms of each pair of types.
#pragma once

#include <vector>

#include "systems/frame.h"

namespace dpsinter {

// Returns the shortest distance between each two types, as [type][type], or `range` if that is
// less.
std::vector<double> least_distances(const std::vector<System>& systems, std::size_t ntypes,
                                    double range);

// Two atoms alone, at distances from 0.7 of the shortest that was seen up to the cutoff.
struct DimerScan {
  std::size_t first;
  std::size_t second;
  bool seen;                  // If not, the scan starts from what each type has with the others.
  std::vector<Frame> frames;  // The second atom lies on the positive x axis.
};

// For every pair of the types that the frames have. The steps grow with the distance.
std::vector<DimerScan> scan_dimers(const std::vector<System>& systems, std::size_t ntypes,
                                   double rcut, std::size_t points);

class RadialDistribution {
 public:
  RadialDistribution(std::size_t ntypes, double range, std::size_t bins);

  void add(const Frame& frame);
  double distance(std::size_t bin) const;
  // g(r). With an open axis, the density is that of all the atoms in a sphere as wide as the range.
  std::vector<double> of(std::size_t first, std::size_t second) const;

 private:
  std::size_t ntypes_;
  double range_;
  std::size_t bins_;
  std::vector<double> counts_;     // [type][type][bin]
  std::vector<double> densities_;  // [type][type]: pairs per volume, summed over frames.
};

}  // namespace dpsinter
