// The errors in each part of the frames. A mean over all of them would hide a short melt or a small
// system.
#pragma once

#include "compress/search/budget.h"
#include "compress/search/frames.h"
#include "measure/errors.h"

namespace dpsinter::search {

// One frame's energy error is a single random number, so it is judged over this many in a row.
inline constexpr std::size_t stretch_frames = 5;
// The force error of one frame may take this many budgets, since that of a few atoms scatters.
inline constexpr double frame_allowance = 1.5;
// In conditions that a guard is tested in, one force component may be off by this many budgets.
inline constexpr double component_allowance = 15;

// Consecutive frames of one system, and their RMS errors in the units of the budget.
struct Part {
  std::size_t system = 0;
  std::size_t first = 0;
  std::size_t frames = 0;
  double force = 0;
  double energy = 0;
  double stress = 0;
  double share = 0;  // The largest fraction of its budget that an error takes.
};

// Each is the one with the largest share. Sampled frames are no trajectory of the user's, so they
// make no stretches.
struct WorstParts {
  Part system;
  Part stretch;  // Each of its frames counts alike, whatever its size.
  Part frame;    // Its share is that of the forces alone.

  // The largest fraction of its limit that any of the three takes.
  double share() const;
};

// `errors` is [system][frame].
WorstParts worst_parts(const Systems& systems, const std::vector<std::vector<Errors>>& errors,
                       const Budget& budget);

}  // namespace dpsinter::search
