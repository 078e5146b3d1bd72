// Arguments and habits that several subcommands share.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "engine/engines.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "measure/matching.h"

namespace dpsinter::cli {

using Json = nlohmann::ordered_json;

Arguments operator+(Arguments first, const Arguments& second);

Argument json_argument(bool& json);
Argument threads_argument(std::int64_t& threads);
int thread_count(std::int64_t threads);

// --engine, --precision, --threads and --instruction-set.
class EngineArguments {
 public:
  Arguments arguments();
  EngineOptions options() const;
  std::unique_ptr<Evaluator> open(const std::string& model, const std::string& head = {}) const;

 private:
  std::string engine_ = "cpu";
  std::string precision_;
  std::int64_t threads_ = 0;
  std::string instruction_set_;
};

// -s, or -f.
class SystemArguments {
 public:
  Arguments arguments();
  bool given() const { return !system_.empty() || !list_.empty(); }
  std::vector<std::string> find() const;

 private:
  std::string system_;
  std::string list_;
};

Argument names_argument(std::vector<std::string>& names);
Argument part_argument(std::string& part);
Argument head_argument(std::string& head);

// For `dp`: adds .pb or .pth to a name that has no suffix.
std::string model_name(const std::string& name, Dialect dialect);

Json to_json(const EngineInfo& engine);
std::string describe(const EngineInfo& engine);

// Results go to standard output, and to the log file if there is one.
void print_text(const std::string& text);
void print_json(const Json& json);

}  // namespace dpsinter::cli
