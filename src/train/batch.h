// The frames of one step, and what a loss makes of the predictions for them.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "systems/frame.h"

namespace dpsinter::train {

// A contact is a pair of atoms that is too close or too far apart, and must be driven back.
struct Contact {
  // For each atom that takes part, this is its motion as the pair's distance recovers by 1 Å.
  std::map<std::size_t, Vec3> motions;
  double least_force = 0;  // This is in eV/Å, along that motion.
};

// What some terms of the loss need for a frame, besides its labels. Absent ones are empty.
struct LossArrays {
  // `atom_ener_coeff`: the energy label is the sum of the atoms' energies with these factors.
  std::vector<double> energy_factors;
  // `drdq`: [atom][3][generalised coordinate], the derivatives of the positions.
  std::vector<double> motions;
  // `atom_pref`: the weight of each atom's force in the `pf` loss.
  std::vector<double> force_weights;
  // `atomic_weight`: the factor of the error in each atom's tensor.
  std::vector<double> value_factors;
  std::vector<Contact> contacts;  // Only the frames that Repulsion makes have these.
};

struct Example {
  const System* system;
  std::size_t index;
  const LossArrays* arrays = nullptr;
  double weight = 1;                  // The frame's part of the gradient is multiplied by this.
  std::shared_ptr<const void> owner;  // If it is set, it keeps the system and the arrays alive.

  const Frame& frame() const { return system->frames[index]; }
  std::span<const double> energy_factors() const {
    return arrays != nullptr ? arrays->energy_factors : std::span<const double>();
  }
  std::span<const double> force_weights() const {
    return arrays != nullptr ? arrays->force_weights : std::span<const double>();
  }
  std::span<const double> value_factors() const {
    return arrays != nullptr ? arrays->value_factors : std::span<const double>();
  }
  std::span<const double> motions() const {
    return arrays != nullptr ? arrays->motions : std::span<const double>();
  }
};

using Batch = std::vector<Example>;

// The loss's derivative by each prediction for one frame.
struct Sensitivity {
  explicit Sensitivity(std::size_t atoms) : forces(3 * atoms), atomic_energy(atoms) {}

  double energy = 0;
  std::array<double, 9> virial{};
  std::vector<double> forces;
  std::vector<double> atomic_energy;
  std::vector<double> atomic_values;  // Only a model whose output is no energy has these.
};

}  // namespace dpsinter::train
