// A multi-task input stands for one ordinary input for each of its heads.
#pragma once

#include "train/input/section.h"
#include "train/settings.h"

namespace dpsinter::train {

// These are as in Settings.
struct TaskInput {
  Json input;
  Branch branch;
  std::optional<double> weight;
  std::string descriptor_key;
  std::string fitting_key;
};

// An input without `model.model_dict` gives none.
std::vector<TaskInput> split_tasks(const Json& input);

}  // namespace dpsinter::train
