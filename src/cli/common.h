// Arguments and habits that several subcommands share.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "engine/engines.h"
#include "formats/model_file.h"
#include "measure/errors.h"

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
  std::unique_ptr<Evaluator> open(const std::string& model_name) const;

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
  std::vector<std::string> find() const;

 private:
  std::string system_;
  std::string list_;
};

// As in dp, a model's name may leave out its suffix.
std::filesystem::path find_model(const std::string& name);
// Adds ".dps" to a name with no suffix, and warns of a suffix that promises another format.
std::filesystem::path dps_output(const std::string& name);
bool same_file(const std::filesystem::path& a, const std::filesystem::path& b);
// Fails if writing `output` would destroy `input`.
void protect(const std::filesystem::path& input, const std::filesystem::path& output);

// Renumbers the system's types to the model's. Warns, once for each order, where only one of them
// has names.
void match_to(const Model& model, System& system);
System read_system_for(const Model& model, const std::string& name);

// --name-types, and the model with those names if any were given.
Argument names_argument(std::vector<std::string>& names);
Model with_names(Model model, const std::vector<std::string>& names);

Json to_json(const Errors& errors);
Json to_json(const EngineInfo& engine);
std::string describe(const EngineInfo& engine);
std::string describe_bytes(std::size_t bytes);

// Results go to standard output, and to the log file if there is one.
void print_text(const std::string& text);
void print_json(const Json& json);

}  // namespace dpsinter::cli
