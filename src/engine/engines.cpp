#include "engine/engines.h"

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "engine/cpu/cpu_engine.h"
#include "engine/cuda/cuda_engine.h"
#include "engine/long_range_term.h"
#include "engine/reference/reference_engine.h"

namespace dpsinter {

EngineOptions engine_options(std::string_view engine, std::string_view precision) {
  EngineOptions options;
  if (engine == "reference") {
    options.engine = Engine::reference;
  } else if (engine == "cuda") {
    options.engine = Engine::cuda;
  } else if (!engine.empty() && engine != "cpu") {
    fail("the engine is {}, expected cpu, cuda or reference", quote(engine));
  }
  if (precision == "float32" || precision == "float64") {
    options.precision = precision == "float32" ? DType::float32 : DType::float64;
  } else if (!precision.empty()) {
    fail("the precision is {}, expected float32 or float64", quote(precision));
  }
  if (options.engine == Engine::reference && options.precision == DType::float32) {
    log_warning("the reference engine computes in float64, whatever precision is asked for");
  }
  return options;
}

std::unique_ptr<Evaluator> make_evaluator(std::shared_ptr<const Model> model,
                                          const EngineOptions& options) {
  if (options.threads < 0 || options.threads > max_threads) {
    fail("the thread count is {}, expected 1 to {}", options.threads, max_threads);
  }
  if (options.engine == Engine::cuda) cuda::require_covered(*model);
  if (model->long_range) return make_long_range_engine(std::move(model), options);
  if (options.engine == Engine::cpu) return make_cpu_engine(std::move(model), options);
  if (options.engine == Engine::reference) return make_reference_engine(std::move(model));
  return cuda::make_engine(model, options, cuda::place_on_gpu(options.rank_on_node));
}

}  // namespace dpsinter
