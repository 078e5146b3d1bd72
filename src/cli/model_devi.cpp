#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/shared_files.h"
#include "measure/deviation.h"
#include "measure/errors.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

constexpr std::array<const char*, 7> column_names = {
    "max_devi_v", "min_devi_v", "avg_devi_v", "max_devi_f", "min_devi_f", "avg_devi_f", "devi_e"};

std::array<double, 7> row_of(const Deviation& d) {
  return {d.virial.max, d.virial.min,    d.virial.average, d.force.max,
          d.force.min,  d.force.average, d.energy};
}

class ModelDevi final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{"-m,--models", &models_, "The committee"},
                     {"-s,--system", &system_, "A system, or a folder to search for systems"},
                     {"-o,--output", &output_, "The file to add the table to"},
                     {"-f,--frequency",
                      &frequency_,
                      "Steps between frames, for the first column",
                      {},
                      {{0, 1e9}}},
                     {"--real_error", &options_.from_labels,
                      "Measure from the labels, not from the committee's mean"},
                     {"--atomic", &atomic_, "Add the force deviation of each atom"},
                     {"--relative",
                      &options_.relative_force,
                      "Divide force deviations by the force plus this level",
                      {},
                      {{0, 1e9}}},
                     {"--relative_v",
                      &options_.relative_virial,
                      "The same for the virial",
                      {},
                      {{0, 1e9}}},
                     json_argument(json_)} +
           engine_.arguments();
  }

  void run() override {
    if (models_.size() < 2 && !options_.from_labels)
      fail("a deviation needs two models or more, or --real_error");
    for (const std::string& name : models_) {
      protect(find_model(name), output_);
      committee_.push_back(engine_.open(name));
    }
    const std::vector<std::string> names = find_systems(system_);
    for (const std::string& name : names) protect(name, output_);
    require_table_output(output_);
    AppendedFile file(output_);
    Json reports = Json::array();
    for (const std::string& name : names)
      reports.push_back({{"system", name}, {"frames", measure(read_system(name), file)}});
    file.commit();
    if (json_) print_json({{"models", models_}, {"output", output_}, {"systems", reports}});
    log_info("wrote {}", output_);
  }

 private:
  // Where names are missing, types go by number, and the names that there are must agree with that.
  void require_one_numbering(const System& system) const {
    std::vector<std::vector<std::string>> maps = {system.type_map};
    for (const auto& member : committee_) maps.push_back(member->model().type_map);
    if (std::erase(maps, std::vector<std::string>()) == 0) return;
    for (const auto& one : maps) {
      for (const auto& other : maps) {
        if (one.size() > other.size() || std::equal(one.begin(), one.end(), other.begin()))
          continue;
        fail("{}: it or a model names no elements, and the others number theirs differently",
             system.name);
      }
    }
  }

  Json measure(const System& system, AppendedFile& file) {
    // Members may number their elements differently, so each matches them for itself.
    require_one_numbering(system);
    std::vector<System> views(committee_.size(), system);
    for (std::size_t member = 0; member < committee_.size(); ++member) {
      order_.check(committee_[member]->model(), system);
      match_to(committee_[member]->model(), views[member]);
    }
    std::string header = fmt::format("# {}\n# {:<10}", header_text(system.name), "step");
    for (const char* column : column_names) header += fmt::format("{:<19}", column);
    file.write(header + (atomic_ ? "atm_devi_f(N)\n" : "\n"));

    Json rows = Json::array();
    std::vector<Result> results(committee_.size());
    Progress progress(system.name, system.frames.size());
    for (std::size_t index = 0; index < system.frames.size(); ++index) {
      for (std::size_t member = 0; member < committee_.size(); ++member) {
        compute_frame(*committee_[member], views[member], index, results[member]);
      }
      const Deviation deviation = with_context(
          system.name, [&] { return measure_deviation(system.frames[index], results, options_); });
      const std::size_t step = index * frequency_;
      Json row = {{"step", step}};
      std::string line = fmt::format("{:12d}", step);
      for (std::size_t column = 0; column < column_names.size(); ++column) {
        row[column_names[column]] = row_of(deviation)[column];
        line += fmt::format("{:19.6e}", row_of(deviation)[column]);
      }
      if (atomic_) {
        row["atm_devi_f"] = deviation.atomic_force;
        for (const double value : deviation.atomic_force) line += fmt::format("{:19.6e}", value);
      }
      file.write(line + '\n');
      if (json_) rows.push_back(row);
      progress.advance();
    }
    return rows;
  }

  std::vector<std::string> models_ = {"graph.000", "graph.001", "graph.002", "graph.003"};
  std::string system_ = ".";
  std::string output_ = "model_devi.out";
  std::int64_t frequency_ = 1;
  DeviationOptions options_;
  bool atomic_ = false;
  bool json_ = false;
  EngineArguments engine_;
  std::vector<std::unique_ptr<Evaluator>> committee_;
  TypeOrder order_;
};

}  // namespace

std::unique_ptr<Command> make_model_devi() { return std::make_unique<ModelDevi>(); }

}  // namespace dpsinter::cli
