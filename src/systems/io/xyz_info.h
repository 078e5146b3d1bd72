// What the second line of an XYZ frame says of the frame and of its columns.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "systems/frame.h"
#include "systems/io/reading.h"
#include "systems/io/xyz_units.h"

namespace dpsinter {

// A property's place in an atom's line, in words.
struct XyzColumn {
  std::size_t first = 0;
  std::size_t width = 0;
};

struct XyzColumns {
  std::optional<XyzColumn> species;
  std::optional<XyzColumn> atomic_number;
  XyzColumn position;
  std::optional<XyzColumn> force;
  std::optional<XyzColumn> energy;
  std::optional<XyzColumn> stress;
  std::optional<XyzColumn> aparam;
  std::optional<std::size_t> count;  // Empty in plain XYZ, where further columns are skipped.
  XyzUnits units;
};

// Sets the frame's cell, energy, virial and fparam.
XyzColumns parse_xyz_info(std::string_view line, Frame& frame, Reading& reading);

// A tensor row by row, times `factor`. It is given column by column as ASE writes it, or as the six
// values xx yy zz yz xz xy. No values give none.
std::vector<double> xyz_tensor(const std::vector<double>& values, double factor);

}  // namespace dpsinter
