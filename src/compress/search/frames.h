// The frames of a search: the user's, dealt out in blocks, or frames from short dynamics.
#pragma once

#include "engine/evaluator.h"
#include "measure/dynamics.h"

namespace dpsinter::search {

using Systems = std::vector<System>;

// It refers to the evaluator.
ForceField field_of(Evaluator& evaluator);

// From a few of the frames' forces, in K. At least 300, since a relaxed structure implies none.
double implied_temperature(const ForceField& field, const Systems& systems);

// A small periodic cell allows few motions, and one atom feels no force at all, so dynamics start
// from a supercell.
Frame roomy(Frame frame);

// Evenly spaced frames of about this many atoms, with at least one of each system.
Systems thinned(const Systems& systems, std::size_t atoms);
std::size_t count_frames(const Systems& systems);
std::size_t count_atoms(const Systems& systems);

struct Sampling {
  ForceField field;
  std::vector<double> masses;
  double temperature;
  double rcut;
  std::function<void()> poll;  // Called now and then. It may throw.

  // Frames of about this many atoms, from independent runs that start at the given frames in turn:
  // at the temperature and 30% above it, and in the cell as it is and strained by 2%.
  System sample(const Systems& from, std::size_t atoms, std::uint64_t seed,
                std::size_t* collapses = nullptr) const;
  // Up to about this many atoms in frames for training, with pairs drawn together.
  System squeeze(const Systems& from, std::size_t atoms) const;
};

// A model's own dynamics, at the temperature that the systems imply unless one is given.
struct Explorer {
  Explorer(const std::shared_ptr<const Model>& model, const Systems& systems,
           std::optional<double> temperature, int threads);

  std::unique_ptr<Evaluator> evaluator;
  Sampling sampling;
};

// The name of a sampled system is this, and then the name of its start.
inline constexpr const char* sampled_prefix = "dynamics from ";
bool is_sampled(const System& system);

struct FrameSets {
  Systems learning;           // For calibration and training.
  System squeezed;            // Likewise, if there will be training.
  Systems tuning;             // For the errors that steer the search.
  Systems held_out;           // Only for the check of a result.
  bool sampled = false;       // Whether any are from dynamics.
  std::size_t collapses = 0;  // Among the runs for the held-out frames.
};

// A long system is dealt out to the three sets in blocks, from its start to its end. So is a long
// list of short ones. The rest, and with `structures` all, are the starts of dynamics. The most
// unusual frames are learnt from, wherever they lie.
FrameSets divide(const Systems& systems, bool structures, const Sampling& sampling);

// What a result is checked on: the held-out runs, and then every given frame.
Systems frames_to_check(const Systems& given, const FrameSets& sets);

}  // namespace dpsinter::search
