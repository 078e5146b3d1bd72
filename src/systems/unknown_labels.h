// Data sets fill in the labels that they lack with NaN, and readers keep it. Whoever uses labels
// takes them from here, or refuses those that are not finite.
#pragma once

#include "systems/frame.h"

namespace dpsinter {

// A frame's labels, without each one that holds a value that is not finite. The values of virtual
// atoms do not count, and become zero.
Labels known_labels(const Frame& frame);

// Warns of the labels that known_labels() leaves out, with the number of frames for each.
void warn_of_unknown_labels(const System& system);

}  // namespace dpsinter
