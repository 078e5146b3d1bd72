// VASP's XDATCAR files.
#pragma once

#include <string_view>

#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

// Whether `line` is such as "Direct configuration=  12", which starts the positions of a frame.
bool is_configuration_line(std::string_view line);

// The header is that of a POSCAR. Where the cell changes, every frame has one.
System parse_xdatcar(TextLines& lines, Reading& reading);

}  // namespace dpsinter
