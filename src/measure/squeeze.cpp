#include "measure/squeeze.h"

#include <algorithm>

#include "systems/neighbor_grid.h"

namespace dpsinter {
namespace {

// Both are fractions of the distance to the nearest neighbour of the partner's type. The nearest
// itself is often held off by a bond, and the weak spot is with one a little further out.
constexpr double closest = 0.75;
constexpr double furthest = 1.35;
constexpr double spring_energy = 60;  // In kT, of a nearest pair that does not yield at all.
constexpr std::size_t squeezing_steps = 240;
constexpr std::size_t steps_per_squeezed_frame = 15;

struct Spring {
  std::size_t first;
  std::size_t second;
  Vec3 shift;     // To the second atom's image.
  double length;  // At the start,
  double target;  // and at the end.

  Vec3 offset(const Frame& frame) const {
    return add(add(frame.positions[second], frame.positions[first], -1), shift);
  }
};

std::vector<Spring> choose_springs(const Frame& frame, double rcut, Random& random) {
  NeighborGrid grid;
  grid.build(frame, rcut);
  const std::vector<Site>& sites = grid.sites();
  const std::vector<std::uint32_t>& centres = grid.centres();
  std::vector<Spring> springs;
  std::vector<bool> taken(frame.size());
  std::vector<Neighbor> buffer;
  for (std::size_t tries = 0; tries < centres.size() && 16 * springs.size() < centres.size();
       ++tries) {
    const std::uint32_t centre = centres[random.next() % centres.size()];
    const std::span<const Neighbor> neighbors = grid.find(centre, buffer);
    if (neighbors.empty()) continue;
    // Like atoms get half of the turns, however rare their element is.
    const int type = random.uniform() < 0.5 ? sites[centre].type
                                            : neighbors[random.next() % neighbors.size()].type;
    double nearest = HUGE_VAL;
    for (const Neighbor& one : neighbors) {
      if (one.type == type) nearest = std::min(nearest, std::sqrt(one.r2));
    }
    std::vector<Neighbor> near;
    std::ranges::copy_if(neighbors, std::back_inserter(near), [&](const Neighbor& one) {
      return one.type == type && std::sqrt(one.r2) < furthest * nearest;
    });
    if (near.empty()) continue;
    const Site& partner = sites[near[random.next() % near.size()].site];
    const Vec3 offset = add(partner.position, sites[centre].position, -1);
    Spring spring{sites[centre].atom, partner.atom, {}, norm(offset), closest * nearest};
    if (spring.first == spring.second || taken[spring.first] || taken[spring.second]) continue;
    taken[spring.first] = taken[spring.second] = true;
    spring.shift = add(offset, spring.offset(frame), -1);
    springs.push_back(spring);
  }
  return springs;
}

}  // namespace

std::vector<Frame> squeezed_frames(const ForceField& field, const Frame& start,
                                   const std::vector<double>& masses, double rcut,
                                   double temperature, std::uint64_t seed) {
  Random random({seed});
  const std::vector<Spring> springs = choose_springs(start, rcut, random);
  double progress = 0;
  const auto pulled = [&](const Frame& frame) {
    Labels labels = field(frame);
    for (const Spring& spring : springs) {
      const Vec3 offset = spring.offset(frame);
      const double gap = (1 / closest - 1) * spring.target;
      const double stiffness = 2 * spring_energy * boltzmann * temperature / (gap * gap);
      const double rest = std::lerp(spring.length, spring.target, progress);
      const double pull = stiffness * (1 - rest / norm(offset));
      for (std::size_t axis = 0; axis < 3; ++axis) {
        labels.forces[3 * spring.first + axis] += pull * offset[axis];
        labels.forces[3 * spring.second + axis] -= pull * offset[axis];
      }
    }
    return labels;
  };
  Dynamics dynamics(pulled, start, masses, temperature, random.next());
  const auto fell_in = [&](const Spring& spring) {
    return norm(spring.offset(dynamics.frame())) < 0.85 * spring.target;
  };
  std::vector<Frame> frames;
  for (std::size_t step = 1; step <= squeezing_steps; ++step) {
    // Quickly at first, since the last stretch is what matters.
    progress = std::sqrt(static_cast<double>(step) / squeezing_steps);
    if (!dynamics.step(/*thermostat=*/true) || std::ranges::any_of(springs, fell_in)) break;
    if (4 * step <= squeezing_steps || step % steps_per_squeezed_frame != 0) continue;
    frames.push_back(dynamics.frame());
    frames.back().labels = {};
  }
  return frames;
}

}  // namespace dpsinter
