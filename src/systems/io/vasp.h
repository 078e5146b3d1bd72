// What POSCAR and XDATCAR files share: a header, and a block of positions.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "systems/frame.h"
#include "systems/io/elements.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

struct VaspHeader {
  Vec3 scale{};
  Cell cell;
  std::vector<std::size_t> counts;  // The atoms come in runs of one species, of these lengths.
  std::vector<int> types;           // The type of each run.
  std::size_t atoms = 0;
  bool named = false;
  bool cartesian = false;
};

// Reads from the scale to the line that says Direct or Cartesian.
VaspHeader read_vasp_header(TextLines& lines, std::string_view title, TypeMapBuilder& types);

Frame read_vasp_frame(TextLines& lines, const VaspHeader& header);

}  // namespace dpsinter
