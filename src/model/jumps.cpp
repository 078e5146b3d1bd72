#include "model/jumps.h"

#include <algorithm>

namespace dpsinter {
namespace {

// A neighbour that comes in is at once unlike the empty slot that it takes.
bool jumps_as_neighbors_enter(const Block& block) {
  const auto* atten = std::get_if<SeAtten>(&block.family);
  if (atten == nullptr) return false;
  if (!atten->layers.empty() && !atten->smooth) return true;
  const bool fades = block.types.mode == TypeMode::strip && block.damping != Damping::none;
  return !fades && std::ranges::any_of(block.pairs, &TypePair::mean);
}

bool jumps_as_excluded_enter(const Block& block) {
  return !std::holds_alternative<SeT>(block.family) &&
         std::ranges::any_of(block.pairs, [](const TypePair& pair) {
           return pair.mean != 0 &&
                  (pair.exclusion == Exclusion::erased || pair.exclusion == Exclusion::filled);
         });
}

}  // namespace

void note_jumps(Model& model) {
  if (std::ranges::any_of(model.blocks, jumps_as_neighbors_enter)) {
    model.caveats.emplace_back(
        "its se_atten is not smooth, so as in DeePMD-kit its energy jumps when a neighbour crosses "
        "the cutoff, and MD does not conserve energy");
  }
  if (std::ranges::any_of(model.blocks, jumps_as_excluded_enter)) {
    model.caveats.emplace_back(
        "it has exclude_types without set_davg_zero, so as in DeePMD-kit its energy jumps when an "
        "excluded neighbour crosses the cutoff");
  }
}

}  // namespace dpsinter
