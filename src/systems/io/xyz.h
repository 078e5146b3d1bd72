// Extended and plain XYZ files.
#pragma once

#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

// Types are numbered in the order that their names first appear.
System parse_xyz(TextLines& lines, Reading& reading);

}  // namespace dpsinter
