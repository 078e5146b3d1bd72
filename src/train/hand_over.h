// The rules by which a run takes over a trained model: which of the input's settings the model
// takes, which it keeps its own of, and which stop the run. docs/training.md has them as a table.
#pragma once

#include "train/differences.h"
#include "train/start.h"

namespace dpsinter::train {

struct Handover {
  std::vector<std::size_t> new_types;    // These still need statistics and an energy bias.
  std::vector<std::size_t> fixed_types;  // The input's `atom_ener` has set the bias of these.
  std::vector<Difference> differences;   // Those that remain between the input and the model.
};

Handover hand_over(Model& model, const Settings& settings, const Start& start, std::uint64_t seed);

}  // namespace dpsinter::train
