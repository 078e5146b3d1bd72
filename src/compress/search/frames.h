// The frames of a search: the user's, dealt out in blocks, or frames from short dynamics.
#pragma once

#include "measure/sampling.h"

namespace dpsinter::search {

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
