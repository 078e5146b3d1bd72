#include "engine/engines.h"

#include "engine/cpu/cpu_engine.h"
#include "engine/reference/reference_engine.h"

namespace dpsinter {

std::unique_ptr<Evaluator> make_evaluator(std::shared_ptr<const Model> model,
                                          const EngineOptions& options) {
  if (options.engine == Engine::cpu) return make_cpu_engine(std::move(model), options);
  return make_reference_engine(std::move(model));
}

}  // namespace dpsinter
