#include "cli/common.h"

#include <fmt/ranges.h>

#include <cstring>
#include <set>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/threads.h"
#include "formats/dps/dps.h"
#include "model/validate.h"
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
      {"--engine", &engine_, "The tuned engine, or the plain float64 one", {"cpu", "reference"}},
      {"--precision",
       &precision_,
       "The precision to compute in (default: the model's)",
       {"float32", "float64"}},
      threads_argument(threads_),
      {"--instruction-set", &instruction_set_, "One of those that info lists (default: the best)"}};
}

std::unique_ptr<Evaluator> EngineArguments::open(const std::string& model_name) const {
  EngineOptions options{.engine = engine_ == "cpu" ? Engine::cpu : Engine::reference,
                        .threads = static_cast<int>(threads_),
                        .instruction_set = instruction_set_};
  if (!precision_.empty())
    options.precision = precision_ == "float32" ? DType::float32 : DType::float64;
  if (options.engine == Engine::reference && options.precision == DType::float32) {
    log_warning("the reference engine computes in float64, whatever --precision says");
  }
  const Stopwatch clock;
  const fs::path path = find_model(model_name);
  auto evaluator = make_evaluator(std::make_shared<const Model>(load_model(path)), options);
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

fs::path find_model(const std::string& name) {
  std::error_code unknown;
  if (fs::is_regular_file(name, unknown)) return name;
  std::vector<std::string> found;
  for (const char* suffix : {".pb", ".dps"}) {
    if (fs::exists(name + suffix, unknown)) found.push_back(name + suffix);
  }
  if (found.size() > 1)
    fail("{}: could be {} or {}; give the whole name", name, found[0], found[1]);
  return found.empty() ? name : found[0];
}

fs::path dps_output(const std::string& name) {
  fs::path path = name;
  std::error_code unknown;
  if (!path.has_filename() || fs::is_directory(path, unknown)) {
    fail("{}: the output must be a file, not a folder", name);
  }
  if (!path.has_extension() && !fs::is_other(path, unknown)) return name + ".dps";
  for (const char* suffix : {".pb", ".pbtxt", ".pth", ".pt", ".dp"}) {
    if (path.extension() != suffix) continue;
    if (fs::is_regular_file(path, unknown) && !looks_like_dps(read_file_start(path, 16))) {
      fail("{}: the output is a .dps file, and would replace a model of another format", name);
    }
    log_warning("{}: despite its name this will be a .dps file, which DeePMD-kit cannot open",
                name);
  }
  return path;
}

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code unknown;
  return fs::equivalent(a, b, unknown);
}

void protect(const fs::path& input, const fs::path& output) {
  const std::string name = input.string();
  bool clash = same_file(input, output) || same_file(name.substr(0, name.rfind('#')), output);
  // A data folder's own files.
  std::error_code unknown;
  const fs::path target = fs::canonical(output, unknown);
  if (target.extension() == ".raw") clash |= same_file(input, target.parent_path());
  if (target.extension() == ".npy") clash |= same_file(input, target.parent_path().parent_path());
  if (clash) fail("{}: the output would replace the input; choose another name", output.string());
}

Json to_json(const Errors& errors) {
  Json json = Json::object();
  const auto add = [&](const char* key, const ErrorSum& sum) {
    if (sum.count() == 0) return;
    json[key] = {
        {"mae", sum.mae()}, {"rmse", sum.rmse()}, {"max", sum.max()}, {"mean", sum.mean()}};
  };
  add("energy", errors.energy);
  add("energy_per_atom", errors.energy_per_atom);
  add("force", errors.force);
  add("virial", errors.virial);
  add("virial_per_atom", errors.virial_per_atom);
  add("stress", errors.stress);
  add("atomic_energy", errors.atomic_energy);
  add("atomic_virial", errors.atomic_virial);
  return json;
}

void match_to(const Model& model, System& system) {
  const bool named = !system.type_map.empty();
  match_types(system, model.type_map, model.ntypes());
  if (named != model.type_map.empty() || (!named && model.ntypes() == 1)) return;
  static std::set<std::vector<std::string>> orders_shown;
  if (!orders_shown.insert(system.type_map).second) return;
  log_warning("{}: {} names no elements, so its types are taken to be {}", system.name,
              named ? "the model" : "it", fmt::join(system.type_map, " "));
}

Argument names_argument(std::vector<std::string>& names) {
  return {"--name-types", &names, "The elements of a model that has no type map, in its order"};
}

Model with_names(Model model, const std::vector<std::string>& names) {
  if (names.empty()) return model;
  if (!model.type_map.empty() && model.type_map != names) {
    fail("its types already have the names {}", fmt::join(model.type_map, " "));
  }
  model.type_map = names;
  validate(model);
  return model;
}

System read_system_for(const Model& model, const std::string& name) {
  System system = read_system(name);
  match_to(model, system);
  return system;
}

Json to_json(const EngineInfo& engine) {
  Json json = {{"name", engine.engine},
               {"precision", name_of(engine.precision)},
               {"threads", engine.threads}};
  if (!engine.instruction_set.empty()) json["instruction_set"] = engine.instruction_set;
  return json;
}

std::string describe(const EngineInfo& engine) {
  return fmt::format("{}, {}{}, {} thread{}", engine.engine, name_of(engine.precision),
                     engine.instruction_set.empty() ? "" : ", " + engine.instruction_set,
                     engine.threads, engine.threads == 1 ? "" : "s");
}

std::string describe_bytes(std::size_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.0f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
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
