// Finding the frames that are least like the rest, such as a short melt or a lone surface.
#pragma once

#include "compress/search/frames.h"

namespace dpsinter::search {

// A few frames, each of which is the farthest from the mean and from those before it. Frames are
// compared by the distances between their atoms, so the choice does not depend on a model.
std::vector<const Frame*> unusual_frames(const Systems& systems);

}  // namespace dpsinter::search
