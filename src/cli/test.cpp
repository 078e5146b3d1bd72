#include <fmt/format.h>

#include <map>
#include <numeric>
#include <random>

#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/progress.h"
#include "measure/errors_json.h"
#include "systems/read_part.h"
#include "systems/read_system.h"
#include "systems/unknown_labels.h"

namespace dpsinter::cli {
namespace {

// The labels are those that dp test prints, for the scripts that search for them.
struct Quantity {
  const char* label;
  const char* label_end;
  const char* unit;
  ErrorSum Errors::*sum;
};

constexpr std::array<Quantity, 8> quantities = {{
    {"Energy", "", "eV", &Errors::energy},
    {"Energy", "/Natoms", "eV", &Errors::energy_per_atom},
    {"Force ", "", "eV/Å", &Errors::force},
    {"Virial", "", "eV", &Errors::virial},
    {"Virial", "/Natoms", "eV", &Errors::virial_per_atom},
    {"Stress", "", "eV/Å^3", &Errors::stress},
    {"Atomic ener", "", "eV", &Errors::atomic_energy},
    {"Atomic virial", "", "eV", &Errors::atomic_virial},
}};

std::string to_text(const Errors& errors) {
  std::string text;
  for (const Quantity& quantity : quantities) {
    const ErrorSum& sum = errors.*quantity.sum;
    if (sum.count() == 0) continue;
    for (const auto& [statistic, value] :
         {std::pair("MAE", sum.mae()), std::pair("RMSE", sum.rmse())}) {
      const std::string label =
          fmt::format("{} {}{}", quantity.label, statistic, quantity.label_end);
      text += fmt::format("{:<19}: {:e} {}\n", label, value, quantity.unit);
    }
  }
  return text.empty() ? "There are no labels to compare with. -d PREFIX writes the predictions.\n"
                      : text;
}

// The files of -d: a header for each system, then rows of labels followed by predictions.
class Details {
 public:
  Details(std::string prefix, bool atomic) : prefix_(std::move(prefix)), atomic_(atomic) {
    for (const char* suffix : {"e", "e_peratom", "f", "v", "v_peratom"}) file(suffix);
  }

  void begin_system(const std::string& name) {
    system_ = header_text(name);
    for (auto& [suffix, open] : files_) open.has_header = false;
  }

  void add(const Frame& frame, const Result& result) {
    const Labels& labels = frame.labels;
    const double per_atom = 1 / static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));
    const double energy = labels.energy.value_or(0);
    const std::vector<std::string> scalar = {""};
    const std::vector<std::string> tensor = {"xx", "xy", "xz", "yx", "yy", "yz", "zx", "zy", "zz"};
    write("e", "e", scalar, {&energy, 1}, {&result.energy, 1});
    write("e_peratom", "e", scalar, {&energy, 1}, {&result.energy, 1}, per_atom);
    write("f", "f", {"x", "y", "z"}, labels.forces, result.forces);
    write("v", "v", tensor, labels.virial, result.virial);
    write("v_peratom", "v", tensor, labels.virial, result.virial, per_atom);
    write("s", "s", tensor, stress_of(frame.cell, labels.virial),
          stress_of(frame.cell, result.virial));
    if (!atomic_) return;
    write("ae", "e", scalar, labels.atomic_energy, result.atomic_energy);
    write("av", "v", tensor, labels.atomic_virial, result.atomic_virial);
  }

  void commit() {
    for (auto& [suffix, open] : files_) open.file.commit();
  }

 private:
  struct Open {
    explicit Open(const std::string& path) : file(path) { require_table_output(path, "pred_"); }
    AtomicFile file;
    bool has_header = false;
  };

  Open& file(const std::string& suffix) {
    return files_.try_emplace(suffix, fmt::format("{}.{}.out", prefix_, suffix)).first->second;
  }

  // A missing label is written as zeros, as dp does.
  void write(const std::string& suffix, std::string_view symbol,
             const std::vector<std::string>& columns, std::span<const double> label,
             std::span<const double> predicted, double scale = 1) {
    if (predicted.empty()) return;
    Open& open = file(suffix);
    std::string text;
    if (!std::exchange(open.has_header, true)) {
      text = fmt::format("# {}{}:", system_, suffix == "s" ? " (eV/Å³)" : "");
      for (const char* side : {"data", "pred"}) {
        for (const std::string& column : columns)
          text += fmt::format(" {}_{}{}", side, symbol, column);
      }
      text += '\n';
    }
    for (std::size_t first = 0; first < predicted.size(); first += columns.size()) {
      for (const std::span<const double> side : {label, predicted}) {
        for (std::size_t i = first; i < first + columns.size(); ++i) {
          fmt::format_to(std::back_inserter(text), "{:.18e} ",
                         side.empty() ? 0.0 : side[i] * scale);
        }
      }
      text.back() = '\n';
      open.file.write(text);
      text.clear();
    }
  }

  std::string prefix_;
  bool atomic_;
  std::string system_;
  std::map<std::string, Open> files_;
};

class Test final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{"-m,--model", &model_, "The model"}} + systems_.arguments() +
           Arguments{{"-n,--numb-test",
                      &frames_,
                      "Frames to use from each system (default: all)",
                      {},
                      {{0, 1e18}}},
                     {"--shuffle-test", &shuffle_, "Take the frames in a random order"},
                     {"-r,--rand-seed", &seed_, "The seed of that order (default: 0)"},
                     {"-d,--detail-file", &detail_prefix_,
                      "Write labels and predictions to PREFIX.e.out and so on"},
                     {"-a,--atomic", &atomic_, "Also compare atomic energies and virials"},
                     json_argument(json_)} +
           engine_.arguments();
  }

  void run() override {
    const auto evaluator = engine_.open(model_);
    const std::vector<std::string> names = systems_.find();
    std::optional<Details> details;
    if (!detail_prefix_.empty()) details.emplace(detail_prefix_, atomic_);
    std::mt19937_64 random(seed_);
    Errors total;
    Json reports = Json::array();
    Result result;
    TypeOrder order;
    for (const std::string& name : names) {
      std::vector<std::size_t> chosen;
      System system = read_chosen(name, random, chosen);
      const std::vector<std::size_t> held = ascending(chosen);
      order.check(evaluator->model(), system);
      match_to(evaluator->model(), system);
      warn_of_unknown_labels(system);
      if (details) details->begin_system(name);
      Errors errors;
      Progress progress(name, chosen.size());
      for (const std::size_t index : chosen) {
        const Frame& frame = system.frames[std::ranges::lower_bound(held, index) - held.begin()];
        with_context(held.back() == 0 ? name : fmt::format("{}, frame {}", name, index),
                     [&] { evaluator->compute(frame, result, {.atomic_virial = atomic_}); });
        if (!atomic_) result.atomic_energy.clear();
        const Labels labels = known_labels(frame);
        for (Errors* sums : {&errors, &total}) sums->add(frame, labels, result);
        if (details) details->add(frame, result);
        progress.advance();
      }
      reports.push_back({{"system", name}, {"frames", chosen.size()}, {"errors", to_json(errors)}});
      if (!json_) {
        print_text(fmt::format("# testing system : {}\n# number of test data : {}\n{}", name,
                               chosen.size(), to_text(errors)));
      }
    }
    if (details) details->commit();
    if (json_) {
      print_json({{"model", model_},
                  {"engine", to_json(evaluator->info())},
                  {"systems", reports},
                  {"errors", to_json(total)}});
    } else if (names.size() > 1) {
      print_text(fmt::format("# weighted average of errors\n# number of systems : {}\n{}",
                             names.size(), to_text(total)));
    }
  }

 private:
  // Reads only the frames to test. `chosen` gets their numbers, in the order of testing.
  System read_chosen(const std::string& name, std::mt19937_64& random,
                     std::vector<std::size_t>& chosen) const {
    const auto choose = [&](std::size_t count) {
      chosen.resize(count);
      std::iota(chosen.begin(), chosen.end(), 0);
      if (shuffle_) std::shuffle(chosen.begin(), chosen.end(), random);
      if (frames_ > 0) chosen.resize(std::min<std::size_t>(count, frames_));
    };
    if (shuffle_ && frames_ > 0) {
      choose(frames_in(name));
      return read_chosen_frames(name, ascending(chosen));
    }
    System system = frames_ > 0 ? read_first_frames(name, frames_) : read_system(name);
    choose(system.frames.size());
    return system;
  }

  static std::vector<std::size_t> ascending(std::vector<std::size_t> numbers) {
    std::ranges::sort(numbers);
    return numbers;
  }

  std::string model_ = "frozen_model";
  SystemArguments systems_;
  std::int64_t frames_ = 0;
  bool shuffle_ = false;
  std::int64_t seed_ = 0;
  std::string detail_prefix_;
  bool atomic_ = false;
  bool json_ = false;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_test() { return std::make_unique<Test>(); }

}  // namespace dpsinter::cli
