// Structures on which to compare two forms of a model when there is no data.
#pragma once

#include "engine/evaluator.h"

namespace dpsinter {

// Disordered crystals at about the density that the model's input statistics imply, and small
// clusters at about its least distance. Each is relaxed a little by the model and then rattled.
// They cover the distances that the model knows, but are not its real phases. They are seeded.
System make_probes(Evaluator& evaluator);

}  // namespace dpsinter
