// Carrying out a plan: in `compress`, in a run of `train`, or on its checkpoint.
#pragma once

#include "compress/training_recipe.h"
#include "tables/pair_table.h"
#include "train/trainer.h"

namespace dpsinter {

struct PlanInputs {
  std::vector<System> systems;  // With the model's types. There may be none.
  // Null for the one that the plan names, or else the model itself.
  std::shared_ptr<train::LabelSource> teacher;
  TableOptions tables;  // For the blocks that end with none. Its precision is the result's.
  int threads = 1;
  RunControl control;
  System squeezed;  // More frames, for a plan that trains on a teacher's labels.
};

// Whose labels the plan trains on. Null for the data's own.
std::shared_ptr<train::LabelSource> teacher_for(const Plan& plan, const Model& model,
                                                const PlanInputs& inputs);

// Applies the algorithms, trains if the plan does, and converts.
Model run_plan(const Plan& plan, Model model, const PlanInputs& inputs);

// Converts a model that was trained with the plan, and gives it tables.
Model deploy(const Plan& plan, Model model, const train::State* checkpoint,
             const PlanInputs& inputs);

// Adds the recipe's start, loss and callbacks to the job, and the export last.
void attach(const TrainingRecipe& recipe, bool allow_large_error, train::Job& job);

}  // namespace dpsinter
