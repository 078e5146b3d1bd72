// Short molecular dynamics, for sampling frames and for checking a model. Times are in fs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/random.h"
#include "systems/frame.h"

namespace dpsinter {

inline constexpr double boltzmann = 8.617333262e-5;  // In eV/K.

// Gives at least the energy and the forces.
using ForceField = std::function<Labels(const Frame&)>;

// In atomic mass units. A type that is no element gets 12, which only sets the scale of time.
std::vector<double> masses_of(const std::vector<std::string>& type_map, std::size_t ntypes);

// The temperature in K that the size of the frame's forces implies: ⟨F²⟩ / ⟨∇²E⟩.
double configurational_temperature(const ForceField& field, const Frame& frame);

// Velocity Verlet. A copy goes on from the same state.
class Dynamics {
 public:
  // Draws the velocities.
  Dynamics(ForceField field, Frame frame, const std::vector<double>& masses, double temperature,
           std::uint64_t seed);

  void use(ForceField field);
  // With a Langevin thermostat or without. Returns false, and cannot go on, once atoms have
  // collapsed onto each other.
  bool step(bool thermostat);

  const Frame& frame() const { return frame_; }  // With its labels.
  double timestep() const { return timestep_; }
  // Of the step before the last: the energy that the integrator itself conserves, which fluctuates
  // far less than the true one, so that a short run shows a drift.
  double shadow_energy() const { return shadow_energy_; }

 private:
  Vec3 force(std::size_t atom) const;
  double largest_force() const;
  void kick();
  void mix_in_noise(double kept);

  ForceField field_;
  Frame frame_;
  std::vector<double> mass_;  // Of each atom, in eV fs²/Å². Zero for a virtual one.
  std::vector<Vec3> velocities_;
  std::vector<double> earlier_forces_;
  double thermal_energy_;
  double timestep_ = 2;
  double force_limit_ = 0;
  double shadow_energy_ = 0;
  Random random_;
};

}  // namespace dpsinter
