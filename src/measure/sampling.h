// Making new frames from given ones, by short runs of dynamics.
#pragma once

#include "engine/evaluator.h"
#include "measure/dynamics.h"
#include "measure/subsets.h"

namespace dpsinter {

// The result refers to the evaluator.
ForceField field_of(Evaluator& evaluator);

// A small periodic cell allows few motions, and one atom feels no force at all, so dynamics start
// from this supercell.
Frame roomy(Frame frame);

// Each atom is moved by a normal deviate of `rattle` Å on each axis, and the whole is stretched.
Frame disturbed(Frame frame, double rattle, double stretch, std::uint64_t seed);

// Returns copies with about this many atoms in all, which lie about as far from the frames as a
// guard reaches. Each is rattled and strained by its own random amount, and every other one has a
// vacancy.
System borderline_copies(const System& sample, std::size_t wanted);

// The name of a sampled system is this, and then the name of its start.
inline constexpr const char* sampled_prefix = "dynamics from ";
bool is_sampled(const System& system);

struct Sampling {
  // Without a field there are no dynamics, and new frames are rattled copies of the old.
  ForceField field;
  std::vector<double> masses;
  std::vector<double> temperatures;  // In K, and in rising order.
  double rcut;  // Only atoms within this distance, in Å, are squeezed together.
  // This is called now and then, and may throw.
  std::function<void()> poll;

  // Returns the highest, at which atoms come closest and a model is hardest to follow.
  double temperature() const { return temperatures.back(); }
  // Returns frames of about this many atoms, from independent runs that start at the given frames
  // in turn: at each temperature and 30% above it, and in the cell as it is and strained by 2%.
  System sample(const Systems& from, std::size_t atoms, std::uint64_t seed,
                std::size_t* collapses = nullptr) const;
  // Returns frames of up to about this many atoms, in which pairs of atoms are drawn together.
  System squeeze(const Systems& from, std::size_t atoms) const;
};

// Returns the temperatures that are given, or else the one that the size of the systems' forces
// implies. That is at least 300 K, since a relaxed structure implies none.
std::vector<double> sampling_temperatures(std::vector<double> given, const ForceField& field,
                                          const Systems& systems);

// The model drives the dynamics, in float32.
Sampling sampling_with(const std::shared_ptr<const Model>& model, const Systems& systems,
                       const std::vector<double>& temperatures, int threads);

}  // namespace dpsinter
