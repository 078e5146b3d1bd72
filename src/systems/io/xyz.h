// Extended and plain XYZ files.
#pragma once

#include <string_view>

#include "systems/frame.h"

namespace dpsinter {

// Types are numbered in the order that their names first appear.
System parse_xyz(std::string_view text);

}  // namespace dpsinter
