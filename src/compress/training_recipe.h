// The recipe of a run of `train`. Its checkpoints keep it, so that a restart goes on with it.
#pragma once

#include "compress/plan.h"
#include "train/trainer.h"

namespace dpsinter {

struct TrainingRecipe {
  Plan plan;
  // The model that the run started from, which is the teacher unless the recipe names one. Empty
  // for a run from scratch.
  std::string first_model;
  std::string first_model_checksum;

  // For train::Job::recipe.
  std::string to_text() const;
  // Fails unless the first model is still in its file.
  Model load_first_model() const;
};

// Empty if the checkpoint holds none.
std::optional<TrainingRecipe> recipe_in(const train::Checkpoint& checkpoint);

// The recipe in `file`, or on a restart with no file the checkpoint's. Empty for a run with none.
// Fails where a restart would drop or change the algorithms that the run has trained with.
std::optional<TrainingRecipe> find_recipe(const std::string& file, const train::Start& start);

}  // namespace dpsinter
