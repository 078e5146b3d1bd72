// Opening a model file of any supported format.
#pragma once

#include <filesystem>
#include <map>
#include <string_view>

#include "formats/branches.h"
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
  // These are all the heads of a multi-task checkpoint. Any other file has none.
  std::vector<Branch> branches;
};

// The format is recognised by content. Returns a valid model and logs its caveats, or fails,
// naming the file. `head` chooses in a multi-task checkpoint, and must otherwise be empty.
ModelFile open_model(const std::filesystem::path& path, std::string_view head = {});
// This is the same, but a file of one model gives that whatever `head` is.
ModelFile open_head_or_only_model(const std::filesystem::path& path, std::string_view head);
// This is open_model() for a file's bytes. The other files of a checkpoint are found by `path`.
ModelFile parse_model(std::string_view bytes, const std::filesystem::path& path,
                      std::string_view head);

inline Model load_model(const std::filesystem::path& path, std::string_view head = {}) {
  return open_model(path, head).model;
}

}  // namespace dpsinter
