#include "compress/training_recipe.h"

#include <fmt/ranges.h>

#include "formats/json.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "train/run_folder.h"
#include "train/same_job.h"

namespace dpsinter {
namespace {

// Each algorithm with its settings. Those of distil may change, since its teacher may have moved.
std::vector<std::string> algorithms_in(const Plan& plan) {
  std::vector<std::string> algorithms;
  algorithms.reserve(plan.recipe.size());
  for (const auto& algorithm : plan.recipe) {
    const Step step = algorithm->step();
    algorithms.push_back(step.algorithm == "distil" ? step.algorithm
                                                    : step.algorithm + " " + step.config);
  }
  return algorithms;
}

std::optional<TrainingRecipe> recipe_of_restart(const std::string& file,
                                                const std::filesystem::path& path) {
  // A file that is no checkpoint is left to the trainer, which says what is wrong with it.
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown))
    return std::nullopt;
  const train::Checkpoint checkpoint =
      is_dps_checkpoint(path) ? train::read_checkpoint(path, any_branch) : train::Checkpoint();
  std::optional<TrainingRecipe> held =
      with_context(path.string(), [&] { return recipe_in(checkpoint); });
  if (!held) {
    const bool had_recipe = !checkpoint.callbacks.empty();
    if (had_recipe && file.empty())
      fail(
          "{}: it was trained with a recipe that it does not hold. Give that with --recipe, or "
          "use --init-model to train its weights without one",
          path.string());
    if (file.empty()) return std::nullopt;
    if (had_recipe) return TrainingRecipe{read_plan(file)};
    if (Plan plan = read_plan(file); plan.recipe.empty()) return TrainingRecipe{std::move(plan)};
    fail("{}: it was trained without a recipe, so a restart cannot apply {}; use --init-model",
         path.string(), file);
  }

  TrainingRecipe recipe = std::move(*held);
  if (file.empty()) return recipe;
  const Plan kept = std::exchange(recipe.plan, read_plan(file));
  if (algorithms_in(kept) != algorithms_in(recipe.plan))
    fail(
        "{}: its algorithms are {}, but {} was trained with {}. Leave out --recipe to go on with "
        "those, or use --init-model to start with the new ones",
        file, fmt::join(algorithms_in(recipe.plan), "; "), path.string(),
        fmt::join(algorithms_in(kept), "; "));
  return recipe;
}

}  // namespace

std::string TrainingRecipe::to_text() const {
  return formats::to_text({{"text", plan.text},
                           {"first_model", first_model},
                           {"first_model_checksum", first_model_checksum}});
}

Model TrainingRecipe::load_first_model() const {
  if (first_model.empty())
    fail("distil: name its \"teacher\", which by default is the model of --init-frz-model");
  for (const std::filesystem::path& path : train::places_after_later_runs(first_model)) {
    std::error_code unknown;
    if (std::filesystem::is_regular_file(path, unknown) &&
        train::model_checksum(path) == first_model_checksum) {
      Model teacher = load_model(path);
      with_context(first_model, [&] { require_energy(teacher); });
      return teacher;
    }
  }
  fail("{}: the run's teacher is no longer there; give --recipe, and name distil's \"teacher\"",
       first_model);
}

std::optional<TrainingRecipe> recipe_in(const train::Checkpoint& checkpoint) {
  if (checkpoint.recipe.empty()) return std::nullopt;
  return formats::with_json_errors("its recipe", [&] {
    const formats::Json kept = formats::parse_json(checkpoint.recipe);
    return TrainingRecipe{parse_plan(kept.at("text").get<std::string>(), false),
                          kept.at("first_model").get<std::string>(),
                          kept.at("first_model_checksum").get<std::string>()};
  });
}

std::optional<TrainingRecipe> find_recipe(const std::string& file, const train::Start& start) {
  if (start.way == train::Start::Way::restart)
    return recipe_of_restart(file, find_model(start.file));
  if (file.empty()) return std::nullopt;
  if (start.file.empty()) return TrainingRecipe{read_plan(file)};
  return TrainingRecipe{read_plan(file), find_model(start.file).string(),
                        train::model_checksum(start.file)};
}

}  // namespace dpsinter
