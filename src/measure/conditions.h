// Frames that are made to be unlike the given ones, on which a guard is tested. Nothing learns from
// them.
#pragma once

#include "measure/sampling.h"

namespace dpsinter {

// Each system is one condition, and has its name: "heated", "melted", "cut", "squeezed",
// "stretched", "sheared", "with defects" or "with close pairs". A condition in which the model
// collapses is left out. Without a field, "rattled" takes the place of the first two. The two lists
// have different frames.
struct Conditions {
  Systems steering;  // These decide a search's choices.
  Systems checked;   // These only judge its result.

  // Returns those of "melted", "cut", "squeezed" and "with defects" that either list lacks.
  std::vector<std::string> missing() const;
};

Conditions make_conditions(const Sampling& sampling, const Systems& from);

}  // namespace dpsinter
