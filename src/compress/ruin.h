// The check on a result that has no budget: it must not have ruined the model.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "model/model.h"
#include "systems/frame.h"

namespace dpsinter {

// Each error that refuses a result for its accuracy ends with this.
inline constexpr std::string_view allow_large_error_hint =
    "to write it anyway, add --allow-large-error (in Python, allow_large_error=True)";

// The check uses about this many atoms, and at least one frame of each system.
inline constexpr std::size_t ruin_check_atoms = 10'000;

// What a result is compared with.
struct RuinCheck {
  // Null for a new student, which is compared with the labels of `systems`.
  std::shared_ptr<const Model> original;
  // They have the result's types, and a sample of each is used. If there are none, probe structures
  // stand in.
  std::vector<System> systems;
  // Training on other labels than the original's may change a model at will, as long as it fits
  // those labels, which `systems` then have, or fits them no worse than the original does.
  bool trained_on_labels = false;
  int threads = 1;
  std::string_view way_on = allow_large_error_hint;
};

// Fails if the RMS force error in any system is over a quarter of the RMS force.
void require_unruined(const Model& result, const RuinCheck& check);

}  // namespace dpsinter
