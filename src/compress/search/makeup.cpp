#include "compress/search/makeup.h"

#include <algorithm>

#include "compress/calibration.h"
#include "measure/errors.h"
#include "systems/io/elements.h"

namespace dpsinter::search {
namespace {

constexpr double grams_per_cubic_centimetre = 1.66053907;  // This is one u/Å³.

void widen(std::optional<Range>& range, double value) {
  if (!std::isfinite(value)) return;
  range = range ? Range{std::min(range->least, value), std::max(range->most, value)}
                : Range{value, value};
}

}  // namespace

Makeup makeup_of(const Model& model, const System& system, const std::vector<Labels>& expected) {
  Makeup makeup;
  std::vector<std::optional<Range>> counts(model.ntypes);
  for (std::size_t i = 0; i < system.frames.size(); ++i) {
    const Frame& frame = system.frames[i];
    double mass = 0;
    for (std::size_t type = 0; type < model.ntypes; ++type) {
      const auto count = static_cast<double>(std::ranges::count(frame.types, type));
      widen(counts[type], count);
      if (count > 0) mass += count * atomic_mass(element_name(model, type)).value_or(NAN);
    }
    if (std::ranges::count(frame.cell.periodic, true) < 3) continue;
    const std::vector<double> stress = stress_of(frame.cell, expected[i].virial);
    widen(makeup.density, grams_per_cubic_centimetre * mass / frame.cell.volume());
    widen(makeup.pressure, -gigapascals * (stress[0] + stress[4] + stress[8]) / 3);
  }
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (const auto& count = counts[type]; count && count->most > 0)
      makeup.atoms[element_name(model, type)] = *count;
  }
  return makeup;
}

}  // namespace dpsinter::search
