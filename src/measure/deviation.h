// How far the members of a committee of models disagree on one frame.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/evaluator.h"

namespace dpsinter {

struct DeviationOptions {
  // Measure from the frame's labels, not from the committee's mean.
  bool from_labels = false;
  // If set, a deviation is divided by the size of what it is measured from, plus this level.
  std::optional<double> relative_force;
  std::optional<double> relative_virial;
};

struct Spread {
  double max = 0;
  double min = 0;
  double average = 0;
};

// Root mean squares over the models, as in DeePMD-kit's model_devi.out.
struct Deviation {
  Spread virial;      // Per atom, over the nine components. The average is an RMS.
  Spread force;       // Over the atoms.
  double energy = 0;  // Per atom.
  std::vector<double> atomic_force;
};

// With `from_labels`, the frame needs forces. An energy or virial that it lacks gives NaN.
Deviation measure_deviation(const Frame& frame, std::span<const Result> results,
                            const DeviationOptions& options);

}  // namespace dpsinter
