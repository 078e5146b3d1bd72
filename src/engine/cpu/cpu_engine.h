// The tuned engine. docs/architecture.md explains how it works.
#pragma once

#include <memory>

#include "engine/engines.h"

namespace dpsinter {

std::unique_ptr<Evaluator> make_cpu_engine(std::shared_ptr<const Model> model,
                                           const EngineOptions& options);

}  // namespace dpsinter
