// What the checks of a compressed model found. docs/compression.md describes each check.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "compress/search/makeup.h"
#include "compress/search/parts.h"

namespace dpsinter::search {

struct Check {
  enum class Kind {
    force,
    energy,
    stress,
    system,
    stretch,
    frame,
    other_frame,
    other_component,
    other_energy,
    repulsion,
    drift
  };

  Kind kind;
  double value;  // The drift of a run that collapsed is infinite.
  double limit;

  bool passed() const { return value <= limit; }
  std::string_view id() const;    // This is for programs.
  std::string_view name() const;  // This is for people.
  std::string_view unit() const;
};

// One quantity, from each of the two models.
template <typename T>
struct Both {
  T original{};
  T compressed{};
};

using Curves = Both<std::vector<double>>;

// The errors in the force components on the atoms of one element.
struct ElementErrors {
  struct Worst {
    std::size_t system = 0;
    std::size_t frame = 0;
    std::size_t atom = 0;
    Both<double> force;
  };

  std::string element;
  ErrorSum errors;
  Worst worst;

  std::size_t atoms() const { return errors.count() / 3; }
};

// The errors on one system, or in one of the conditions that were made to test a guard.
struct SystemErrors {
  std::string name;
  Makeup makeup;
  Errors errors;
  GuardUse guard_use;
  // For each frame, these are the RMS force error and the share of atoms that needed the original.
  std::vector<double> force_by_frame;
  std::vector<double> share_by_frame;
};

// A function of the distance between atoms of two elements.
struct PairCurves {
  std::array<std::string, 2> pair;
  std::vector<double> distance;  // In Å.
  Curves values;
};

struct Dimer {
  PairCurves push;           // The force that pushes the two atoms apart, in eV/Å.
  bool seen = false;         // Whether any frame has such a pair within the cutoff.
  std::size_t failures = 0;  // At so many distances, only the original pushes.
};

struct Drift {
  double temperature = 0;  // In K.
  double timestep = 0;     // In fs.
  std::size_t steps = 0;
  std::size_t atoms = 0;
  double original_rate = 0;  // In meV per atom per ps.
  // This is the usual rate by chance alone, where the original's energy jumps.
  double noise = 0;
  std::vector<double> time;  // In ps.
  Curves energy;             // In meV per atom. The curve of a run that collapsed ends early.
  std::vector<PairCurves> radial_distributions;
};

struct Findings {
  std::vector<Check> checks;

  // The names of the systems that were checked. Each `system` below is an index into these.
  std::vector<std::string> systems;
  std::size_t frames = 0;
  std::size_t atoms = 0;
  double rms_force = 0;  // The original's, by component.
  Errors errors;
  WorstParts worst;
  bool guarded = false;
  std::vector<SystemErrors> by_system;
  std::vector<SystemErrors> conditions;
  std::optional<Both<double>> force_error_from_labels;  // Empty for frames with no labels.
  std::vector<ElementErrors> elements;
  std::vector<std::string> unchecked_elements;  // No frame has these.
  Curves force_parity;                          // An even sample of force components,
  Curves energy_parity;                         // and one of energies per atom.

  std::vector<Dimer> dimers;
  double least_push = 0;       // A weaker push does not count, in eV/Å.
  std::optional<Drift> drift;  // Empty if the dynamics were not run.
  // Each is a sentence on a fault of the original, which the compressed model shares.
  std::vector<std::string> warnings;

  bool passed() const;
  // Returns the largest fraction of its limit that an error takes.
  double budget_share() const;
  // Returns the frames that the check is of, or null unless it is of one of the worst parts.
  const Part* part_of(const Check& check) const;
};

}  // namespace dpsinter::search
