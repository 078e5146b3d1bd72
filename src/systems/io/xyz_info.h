// The second line of an XYZ frame: key=value pairs, or else free text.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "systems/frame.h"

namespace dpsinter {

// Where an atom's line has each property, in words from its start.
struct XyzColumns {
  std::optional<std::size_t> species;
  std::optional<std::size_t> atomic_number;
  std::size_t position = 0;
  std::optional<std::size_t> force;
  std::optional<std::size_t> energy;
  std::size_t aparam = 0;
  std::size_t aparam_count = 0;
  std::optional<std::size_t> count;  // Empty in plain XYZ, where further columns are skipped.
};

// Sets the frame's cell, energy, virial and fparam.
XyzColumns parse_xyz_info(std::string_view line, Frame& frame);

}  // namespace dpsinter
