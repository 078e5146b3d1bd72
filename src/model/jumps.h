// The ways in which a model's energy is not continuous, for warnings.
#pragma once

#include "model/model.h"

namespace dpsinter {

// Adds a caveat for each way in which types or attention make the energy jump at a cutoff.
void note_jumps(Model& model);

}  // namespace dpsinter
