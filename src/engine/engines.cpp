#include "engine/engines.h"

#include "engine/reference/reference_engine.h"

namespace dpsinter {

std::unique_ptr<Evaluator> make_evaluator(std::shared_ptr<const Model> model,
                                          const EngineOptions& /*options*/) {
  return make_reference_engine(std::move(model));
}

}  // namespace dpsinter
