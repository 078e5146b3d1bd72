// Choosing an engine.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/evaluator.h"

namespace dpsinter {

enum class Engine { cpu, reference, cuda };

struct EngineOptions {
  Engine engine = Engine::cpu;
  // By default the model's own, and float32 for float16 weights. The reference engine has only
  // float64.
  std::optional<DType> precision;
  int threads = 0;  // Zero for default_thread_count().
  // Whether the tuned engines use tables, and build those that the model lacks.
  bool tables = true;
  std::string instruction_set;              // One of instruction_sets(), or empty for the best.
  std::optional<std::size_t> rank_on_node;  // It chooses among the GPUs.
};

// The engine and the precision by the names that every interface uses. An empty name is the
// default, and an unknown one fails.
EngineOptions engine_options(std::string_view engine, std::string_view precision);

std::unique_ptr<Evaluator> make_evaluator(std::shared_ptr<const Model> model,
                                          const EngineOptions& options = {});

}  // namespace dpsinter
