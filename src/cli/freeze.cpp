#include "cli/checking.h"
#include "compress/private_paths.h"
#include "compress/ruin.h"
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
            head_argument(head_),
            {"--recipe", &recipe_, "The one that it was trained with, to convert it"},
            {"--data", &data_, "Systems for the recipe's algorithms that need frames"},
            large_error_argument(allow_large_error_),
            threads_argument(threads_)};
  }

  void run() override {
    const auto input = find_model(checkpoint_);
    if (std::error_code unknown; std::filesystem::is_directory(input, unknown))
      fail("{}: this folder has no file \"checkpoint\"; name the checkpoint with -c", checkpoint_);
    Model model = load_model(input, head_);
    if (!recipe_.empty()) model = converted(std::move(model), input);
    const auto output = dps_output(model_name(output_, dialect));
    protect(input, output);
    write_file(output, write_dps(without_paths(std::move(model))));
    log_info("wrote {}, from {}", output.string(), input.string());
  }

 private:
  Model converted(Model model, const std::filesystem::path& input) const {
    Plan plan = read_plan(recipe_);
    plan.own_labels = true;
    if (plan.guard_reach) log_warning("only compress makes a guard, so this model has none");
    std::optional<train::State> state;
    std::optional<TrainingRecipe> held;
    if (is_dps_checkpoint(input)) {
      const train::Checkpoint checkpoint = train::read_checkpoint(input, head_);
      state = checkpoint.callbacks;
      held = with_context(input.string(), [&] { return recipe_in(checkpoint); });
    }
    PlanInputs inputs{.systems = read_systems_for(model, data_), .threads = thread_count(threads_)};
    if (!data_.empty()) inputs.teacher = teacher_for(plan, model, inputs);
    inputs.tables.precision = std::max(model.precision(), DType::float32);
    const auto refits = [](const auto& one) { return one->step().algorithm == "refit_bias"; };
    if (state && data_.empty() && std::ranges::any_of(plan.recipe, refits))
      fail("{}: refit_bias needs frames; add --data, or take it out of the recipe", recipe_);
    const auto trained = std::make_shared<const Model>(model);
    with_context(input.string(), [&] {
      model = deploy(plan, *trained, state ? &*state : nullptr, inputs);
      if (allow_large_error_) return;
      RuinCheck check{.original = trained, .systems = inputs.systems, .threads = inputs.threads};
      require_unruined(model, check);
      // The recipe may have ruined the model before it was trained. Only the labels can show that.
      check.original = nullptr;
      if (held && !held->first_model.empty()) require_unruined(model, check);
    });
    for (const auto& algorithm : plan.recipe) {
      const std::string name = algorithm->step().algorithm;
      if (name != "cast" && std::ranges::count(model.history, name, &Step::algorithm) == 0)
        log_warning(
            "{} has not changed this model: freeze only converts, and compress --recipe applies",
            name);
    }
    return model;
  }

  std::int64_t threads_ = 0;
  bool allow_large_error_ = false;
  std::string recipe_;
  std::string head_;
  std::vector<std::string> data_;
  std::string checkpoint_ = ".";
  std::string output_ = "frozen_model";
};

}  // namespace

std::unique_ptr<Command> make_freeze() { return std::make_unique<Freeze>(); }

}  // namespace dpsinter::cli
