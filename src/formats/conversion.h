// A model on its way to another file, so that it can be checked before anything is written.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/model.h"

namespace dpsinter {

struct Conversion {
  std::filesystem::path output;
  std::string bytes;
  Model before;
  Model after;  // What reading `bytes` gives.
  // A clause for each way in which `after` is known to be another model than `before`.
  std::vector<std::string> changes;
};

// Sets `bytes` and `after` to `model` as a .dp file, and adds what that is known to change.
void convert_to_dp(const Model& model, Conversion& conversion);

}  // namespace dpsinter
