// Reading some frames of a system, with memory for those alone. Names are those of read_system().
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

// Gives `count` frames, or all of a system that has fewer. `count` is at least 1.
System read_first_frames(const std::string& name, std::size_t count);

// The number of frames that a system has.
std::size_t frames_in(const std::string& name);

// `numbers` ascend, and are below frames_in(name).
System read_chosen_frames(const std::string& name, const std::vector<std::size_t>& numbers);

}  // namespace dpsinter
