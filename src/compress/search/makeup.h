// What the frames of a system are made of, so that a reader can tell where its errors were
// measured.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/model.h"
#include "systems/frame.h"

namespace dpsinter::search {

struct Range {
  double least;
  double most;
};

// Each range is over the frames. The last two are empty unless some frame fills a periodic cell.
struct Makeup {
  std::map<std::string, Range> atoms;  // This is the number of each element in a frame.
  std::optional<Range> density;        // In g/cm³. It needs the names of the elements.
  std::optional<Range> pressure;       // In GPa, from the virial alone.
};

// `expected` has the original's labels for each frame.
Makeup makeup_of(const Model& model, const System& system, const std::vector<Labels>& expected);

}  // namespace dpsinter::search
