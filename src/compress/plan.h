// A recipe as people write it: the algorithms, and how to train and convert. docs/compression.md
// has the format.
#pragma once

#include <filesystem>

#include "compress/retrain.h"

namespace dpsinter {

struct Plan {
  std::string text;  // As JSON, from which parse_plan() makes it again.
  Recipe recipe;
  std::optional<Schedule> schedule;  // Empty where the recipe has no "training".
  bool own_labels = false;           // Whether `compress` trains on the data's labels.
  // The reach of the guard that `compress` gives the result. It is empty for no guard.
  std::optional<double> guard_reach;
  Target target = Target::native;
  std::filesystem::path export_path;  // For `train`. Empty for no export.
  std::optional<std::size_t> export_max_atoms;

  bool trains() const;
};

// An entry {"name": "custom", "index": i} stands for `custom[i]`.
Plan parse_plan(std::string_view text, bool yaml, const Recipe& custom = {});
// JSON, YAML, or a .dps file whose history is to be replayed. Errors name the file.
Plan read_plan(const std::filesystem::path& path);

// The JSON of the plan that made the model, from the steps of its history from `first` on.
std::string recorded_plan(const Model& model, std::size_t first = 0);

}  // namespace dpsinter
