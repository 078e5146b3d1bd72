// The comparison with the CPU that a GPU must pass before it is trusted with a model.
#pragma once

#include <functional>

#include "engine/engines.h"

namespace dpsinter::cuda {

// Fails unless `on_gpu`, which must not round activations, agrees with the CPU engine on a small
// frame. With `tables`, both use the model's own.
void check_against_cpu(const std::shared_ptr<const Model>& model, const EngineInfo& gpu,
                       bool tables, const std::function<Result(const Frame&)>& on_gpu);

}  // namespace dpsinter::cuda
