#include "cli/common.h"

#include <cstring>

#include "core/error.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/threads.h"
#include "systems/read_system.h"

namespace dpsinter::cli {

namespace fs = std::filesystem;

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Argument json_argument(bool& json) { return {"--json", &json, "Print the result as JSON"}; }

Argument threads_argument(std::int64_t& threads) {
  return {.names = "--threads",
          .target = &threads,
          .help = "Threads to use (default: OMP_NUM_THREADS, or else every CPU allowed)",
          .range = {{1, max_threads}}};
}

int thread_count(std::int64_t threads) {
  return threads > 0 ? static_cast<int>(threads) : default_thread_count();
}

Arguments EngineArguments::arguments() {
  return {
      {"--engine",
       &engine_,
       "The tuned engine for the CPU or an NVIDIA GPU, or the plain float64 one",
       {"cpu", "cuda", "reference"}},
      {"--precision",
       &precision_,
       "The precision to compute in (default: the model's)",
       {"float32", "float64"}},
      threads_argument(threads_),
      {"--instruction-set", &instruction_set_, "One of those that info lists (default: the best)"}};
}

EngineOptions EngineArguments::options() const {
  EngineOptions options = engine_options(engine_, precision_);
  options.threads = static_cast<int>(threads_);
  options.instruction_set = instruction_set_;
  return options;
}

std::unique_ptr<Evaluator> EngineArguments::open(const std::string& model,
                                                 const std::string& head) const {
  const Stopwatch clock;
  const fs::path path = find_model(model);
  const auto loaded = std::make_shared<const Model>(load_model(path, head));
  auto evaluator = with_context(path.string(), [&] { return make_evaluator(loaded, options()); });
  evaluator->set_name(path.string());
  log_debug("{}: loaded in {:.3f} s, to run on {}", path.string(), clock.seconds(),
            describe(evaluator->info()));
  return evaluator;
}

Arguments SystemArguments::arguments() {
  return {{"-s,--system", &system_, "A system, or a folder to search for systems (default: .)"},
          {"-f,--datafile", &list_, "A file that lists systems, one on each line"}};
}

std::vector<std::string> SystemArguments::find() const {
  if (list_.empty()) return find_systems(system_.empty() ? "." : system_);
  if (!system_.empty()) fail("give either --system or --datafile, not both");
  return read_system_list(list_);
}

Argument names_argument(std::vector<std::string>& names) {
  return {"--name-types", &names, "The elements of a model that has no type map, in its order"};
}

Argument part_argument(std::string& part) {
  return {
      "--part", &part, "Take only this part of a model that has a guard", {"reduced", "original"}};
}

Argument head_argument(std::string& head) {
  return {"--head,--model-branch", &head, "The head to take from a multi-task checkpoint"};
}

std::string model_name(const std::string& name, Dialect dialect) {
  const fs::path path = name;
  if (dialect == Dialect::dpsinter || path.has_extension() || !path.has_filename()) return name;
  return name + (dialect == Dialect::pytorch ? ".pth" : ".pb");
}

Json to_json(const EngineInfo& engine) {
  Json json = {{"name", engine.engine},
               {"precision", name_of(engine.precision)},
               {"threads", engine.threads}};
  if (!engine.instruction_set.empty()) json["instruction_set"] = engine.instruction_set;
  if (!engine.device.empty()) json["device"] = engine.device;
  return json;
}

std::string describe(const EngineInfo& engine) {
  if (!engine.device.empty())
    return fmt::format("{}, {}, {}", engine.engine, name_of(engine.precision), engine.device);
  return fmt::format("{}, {}{}, {} thread{}", engine.engine, name_of(engine.precision),
                     engine.instruction_set.empty() ? "" : ", " + engine.instruction_set,
                     engine.threads, engine.threads == 1 ? "" : "s");
}

void print_text(const std::string& text) {
  erase_progress_line();
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    fail("standard output: cannot write: {}", std::strerror(errno));
  }
  copy_to_log_file(text);
}

void print_json(const Json& json) {
  print_text(json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace dpsinter::cli
