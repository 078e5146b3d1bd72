// The conversion for the target `ascend`.
#pragma once

#include "compress/algorithm.h"
#include "compress/export/mixing.h"

namespace dpsinter {

// It refers to both. convert() leaves its choice in `chosen`, from which the graph is made.
std::unique_ptr<Algorithm> make_mix_precision(const TrialFrames& trial, Mixing& chosen);

void require_untransferred(const Model& model);

}  // namespace dpsinter
