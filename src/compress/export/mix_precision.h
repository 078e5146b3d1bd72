// The conversion for the target `ascend`.
#pragma once

#include "compress/export/mixing.h"

namespace dpsinter {

struct Mixed {
  Model model;  // With its weights rounded.
  Mixing mixing;
};

Mixed mix_precision(Model model, const TrialFrames& trial);

void require_untransferred(const Model& model);

}  // namespace dpsinter
