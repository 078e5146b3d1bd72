// DeePMD-kit's HybridMuon. Each weight matrix moves along its momentum with all singular values set
// to about 1, and every other array takes a step of Adam. docs/developers/maths.md has the
// formulas.
#pragma once

#include "train/optimizer.h"

namespace dpsinter::train {

// It works on the host, through the learner's slots, so it serves every device. A matrix keeps its
// momentum in the first moment.
std::unique_ptr<Optimizer> make_muon(const MuonSettings& settings, Learner& learner);

}  // namespace dpsinter::train
