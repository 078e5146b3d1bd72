// Opening a model file of any supported format.
#pragma once

#include <filesystem>
#include <map>
#include <string_view>

#include "model/model.h"

namespace dpsinter {

inline constexpr std::string_view dps_checkpoint_format = "dps checkpoint";

struct ModelFile {
  Model model;
  // "dps", "dps checkpoint", "tensorflow", "tensorflow checkpoint", "pytorch", "dp" or "yaml"
  std::string_view format;
  std::size_t bytes = 0;
  // A model that a run saved has the samples from which it can go on learning.
  std::map<std::string, Array> samples;
};

// The format is recognised by content. Returns a valid model and logs its caveats, or fails,
// naming the file.
ModelFile open_model(const std::filesystem::path& path);

inline Model load_model(const std::filesystem::path& path) { return open_model(path).model; }

}  // namespace dpsinter
