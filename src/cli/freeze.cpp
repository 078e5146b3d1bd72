#include "cli/common.h"
#include "compress/run_plan.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dps/dps.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

class Freeze final : public Command {
 public:
  Arguments arguments() override {
    return {{"-c,--checkpoint-folder,--checkpoint", &checkpoint_,
             "A checkpoint, or the folder of a run for its newest"},
            {"-o,--output", &output_, "The .dps file to write"},
            {"--recipe", &recipe_, "The one that it was trained with, to convert it"},
            {"--data", &data_, "Systems for the recipe's algorithms that need frames"},
            threads_argument(threads_)};
  }

  void run() override {
    const auto input = find_model(checkpoint_);
    if (std::error_code unknown; std::filesystem::is_directory(input, unknown))
      fail("{}: this folder has no file \"checkpoint\"; name the checkpoint with -c", checkpoint_);
    Model model = load_model(input);
    if (!recipe_.empty()) model = converted(std::move(model), input);
    const auto output = dps_output(model_name(output_, dialect));
    protect(input, output);
    write_file(output, write_dps(model));
    log_info("wrote {}, from {}", output.string(), input.string());
  }

 private:
  Model converted(Model model, const std::filesystem::path& input) const {
    Plan plan = read_plan(recipe_);
    plan.own_labels = true;
    std::optional<train::State> state;
    if (is_dps_checkpoint(input)) state = train::read_checkpoint(input).callbacks;
    PlanInputs inputs{.systems = read_systems_for(model, data_), .threads = thread_count(threads_)};
    if (!data_.empty()) inputs.teacher = teacher_for(plan, model, inputs);
    inputs.tables.precision = std::max(model.precision(), DType::float32);
    model = with_context(input.string(), [&] {
      return deploy(plan, std::move(model), state ? &*state : nullptr, inputs);
    });
    for (const auto& algorithm : plan.recipe) {
      const std::string name = algorithm->step().algorithm;
      if (name == "refit_bias" && data_.empty())
        log_warning("refit_bias is left out, since there is no --data");
      if (name != "cast" && std::ranges::count(model.history, name, &Step::algorithm) == 0)
        log_warning(
            "{} has not changed this model: freeze only converts, and compress --recipe applies",
            name);
    }
    return model;
  }

  std::int64_t threads_ = 0;
  std::string recipe_;
  std::vector<std::string> data_;
  std::string checkpoint_ = ".";
  std::string output_ = "frozen_model";
};

}  // namespace

std::unique_ptr<Command> make_freeze() { return std::make_unique<Freeze>(); }

}  // namespace dpsinter::cli
