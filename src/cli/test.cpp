#include <fmt/format.h>

#include <numeric>
#include <random>

#include "cli/common.h"
#include "cli/test_output.h"
#include "core/error.h"
#include "core/progress.h"
#include "measure/errors_json.h"
#include "measure/value_labels.h"
#include "systems/read_part.h"
#include "systems/read_system.h"
#include "systems/unknown_labels.h"

namespace dpsinter::cli {
namespace {

class Test final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{"-m,--model", &model_, "The model"}, head_argument(head_)} +
           systems_.arguments() +
           Arguments{{"-n,--numb-test",
                      &frames_,
                      "Frames to use from each system (default: all)",
                      {},
                      {{0, 1e18}}},
                     {"--shuffle-test", &shuffle_, "Take the frames in a random order"},
                     {"-r,--rand-seed", &seed_, "The seed of that order (default: 0)"},
                     {"-d,--detail-file", &detail_prefix_,
                      "Write labels and predictions to PREFIX.e.out and so on"},
                     {"-a,--atomic", &atomic_,
                      "Also compare atomic energies and virials, or atomic values"},
                     json_argument(json_)} +
           engine_.arguments();
  }

  void run() override {
    const auto evaluator = engine_.open(model_, head_);
    const Head& head = evaluator->model().head();
    const Request request{
        .atomic_virial = atomic_ && head.is_energy() && !evaluator->model().long_range,
        .values = !head.is_energy()};
    const std::vector<std::string> names = systems_.find();
    std::optional<Details> details;
    if (!detail_prefix_.empty()) details.emplace(head, detail_prefix_, atomic_);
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
      if (request.values) read_value_labels(head, held, system);
      warn_of_unknown_labels(system);
      if (details) details->begin_system(name);
      Errors errors;
      Progress progress(name, chosen.size());
      for (const std::size_t index : chosen) {
        const Frame& frame = system.frames[std::ranges::lower_bound(held, index) - held.begin()];
        with_context(held.back() == 0 ? name : fmt::format("{}, frame {}", name, index),
                     [&] { evaluator->compute(frame, result, request); });
        if (!atomic_) result.atomic_energy = result.atomic_values = {};
        const Labels labels = known_labels(frame);
        for (Errors* sums : {&errors, &total}) sums->add(head, frame, labels, result);
        if (details) details->add(frame, result);
        progress.advance();
      }
      reports.push_back({{"system", name}, {"frames", chosen.size()}, {"errors", to_json(errors)}});
      if (!json_) {
        print_text(fmt::format("# testing system : {}\n# number of test data : {}\n{}", name,
                               chosen.size(), describe_errors(head, errors, atomic_)));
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
                             names.size(), describe_errors(head, total, atomic_)));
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
  std::string head_;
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
