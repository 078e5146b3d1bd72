// DeePMD-kit's HybridMuon. Each weight matrix moves along its momentum with all singular values set
// to about 1, and every other array takes a step of Adam. docs/maths.md has the formulas.
#pragma once

#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter::train {

// It works on the host, through the learner's slots, so it serves every device. A matrix keeps its
// momentum in the first moment. `scores` holds each matrix's running score for Magma.
void step_with_muon(const MuonSettings& settings, const AdamStep& step, Learner& learner,
                    Communicator& ranks, State& scores);

}  // namespace dpsinter::train
