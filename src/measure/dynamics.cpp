#include "measure/dynamics.h"

#include <algorithm>

#include "core/error.h"
#include "systems/io/elements.h"

namespace dpsinter {
namespace {

constexpr double mass_unit = 103.6427;  // One atomic mass unit, in eV fs²/Å².
constexpr double velocity_kept = 0.98;  // By the thermostat, in each step.

}  // namespace

std::vector<double> masses_of(const std::vector<std::string>& type_map, std::size_t ntypes) {
  std::vector<double> masses(ntypes, 12);
  for (std::size_t type = 0; type < std::min(ntypes, type_map.size()); ++type)
    masses[type] = atomic_mass(type_map[type]).value_or(12);
  return masses;
}

double configurational_temperature(const ForceField& field, const Frame& frame) {
  constexpr double shift = 2e-3;
  Random random({frame.size()});
  Frame moved = frame;
  std::vector<double> direction(3 * frame.size());
  for (std::size_t i = 0; i < direction.size(); ++i) {
    direction[i] = random.uniform() < 0.5 ? -1 : 1;
    moved.positions[i / 3][i % 3] += shift * direction[i];
  }
  const std::vector<double> before = field(frame).forces;
  const std::vector<double> after = field(moved).forces;
  double square = 0;
  double curvature = 0;
  for (std::size_t i = 0; i < direction.size(); ++i) {
    square += before[i] * before[i];
    curvature += direction[i] * (before[i] - after[i]) / shift;
  }
  return curvature > 0 ? square / curvature / boltzmann : 0;
}

Dynamics::Dynamics(ForceField field, Frame frame, const std::vector<double>& masses,
                   double temperature, std::uint64_t seed)
    : frame_(std::move(frame)),
      velocities_(frame_.size()),
      thermal_energy_(boltzmann * temperature),
      random_({seed}) {
  for (const int type : frame_.types) {
    mass_.push_back(type == virtual_type ? 0 : mass_unit * masses[type]);
    if (type != virtual_type) timestep_ = std::min(timestep_, 0.5 * std::sqrt(masses[type]));
  }
  timestep_ = std::floor(10 * timestep_) / 10;
  mix_in_noise(0);
  use(std::move(field));
  // Six deviations of the force in the stiffest bonds, of 100 eV/Å².
  force_limit_ = 3 * largest_force() + 60 * std::sqrt(thermal_energy_);
}

void Dynamics::use(ForceField field) {
  field_ = std::move(field);
  frame_.labels = field_(frame_);
  earlier_forces_ = frame_.labels.forces;
}

Vec3 Dynamics::force(std::size_t atom) const {
  const double* at = &frame_.labels.forces[3 * atom];
  return {at[0], at[1], at[2]};
}

double Dynamics::largest_force() const {
  double largest = 0;
  for (std::size_t atom = 0; atom < frame_.size(); ++atom)
    largest = std::max(largest, norm(force(atom)));
  return largest;
}

void Dynamics::kick() {
  for (std::size_t atom = 0; atom < frame_.size(); ++atom) {
    if (mass_[atom] > 0)
      velocities_[atom] = add(velocities_[atom], force(atom), timestep_ / (2 * mass_[atom]));
  }
}

void Dynamics::mix_in_noise(double kept) {
  for (std::size_t atom = 0; atom < frame_.size(); ++atom) {
    if (mass_[atom] == 0) continue;
    const double spread = std::sqrt((1 - kept * kept) * thermal_energy_ / mass_[atom]);
    for (double& velocity : velocities_[atom])
      velocity = kept * velocity + spread * random_.normal();
  }
}

bool Dynamics::step(bool thermostat) {
  if (thermostat) mix_in_noise(velocity_kept);
  const std::vector<Vec3> velocities = velocities_;
  Labels before = frame_.labels;
  kick();
  for (std::size_t atom = 0; atom < frame_.size(); ++atom)
    frame_.positions[atom] = add(frame_.positions[atom], velocities_[atom], timestep_);
  try {
    frame_.labels = field_(frame_);
  } catch (const Error&) {
    return false;
  }
  kick();

  // H + dt²/12 · v·E''·v - dt²/24 · F²/m
  shadow_energy_ = before.energy.value_or(0);
  for (std::size_t i = 0; i < before.forces.size(); ++i) {
    const double mass = mass_[i / 3];
    if (mass == 0) continue;
    const double velocity = velocities[i / 3][i % 3];
    const double change = frame_.labels.forces[i] - earlier_forces_[i];
    const double push = timestep_ * before.forces[i];
    shadow_energy_ +=
        mass * velocity * velocity / 2 - (timestep_ * velocity * change + push * push / mass) / 24;
  }
  earlier_forces_ = std::move(before.forces);
  return largest_force() < force_limit_;
}

}  // namespace dpsinter
