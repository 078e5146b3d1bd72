// The specification: docs/developers/maths.md as plain float64 code, one atom at a time.
#pragma once

#include <memory>

#include "engine/evaluator.h"

namespace dpsinter {

std::unique_ptr<Evaluator> make_reference_engine(std::shared_ptr<const Model> model);

}  // namespace dpsinter
