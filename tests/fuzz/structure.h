// The check that the fuzz targets of structure formats share.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "core/error.h"
#include "systems/io/structure_file.h"

namespace dpsinter::test {

// Bytes are either refused with an Error, or give frames that the engines can rely on.
inline int fuzz_structure(StructureParser parser, const std::uint8_t* data, std::size_t size) {
  System system;
  try {
    TextLines lines({reinterpret_cast<const char*>(data), size});
    Reading reading;
    system = parser(lines, reading);
  } catch (const Error&) {
    return 0;
  }
  if (system.frames.empty()) std::abort();
  for (const Frame& frame : system.frames) {
    validate(frame);
    const std::size_t forces = frame.labels.forces.size();
    if (frame.size() == 0 || (forces != 0 && forces != 3 * frame.size())) std::abort();
    for (const int type : frame.types) {
      const auto named = static_cast<int>(system.type_map.size());
      if (type < 0 || (named > 0 && type >= named)) std::abort();
    }
  }
  return 0;
}

}  // namespace dpsinter::test
