#include "formats/model_paths.h"

#include <algorithm>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "formats/dps/dps.h"
#include "formats/tensorflow/checkpoint.h"

namespace dpsinter {

namespace fs = std::filesystem;

namespace {

// The newest checkpoint, by the file `checkpoint`. TensorFlow's has its name in quotes, and
// PyTorch's and ours only the name. It may have been written in another folder.
fs::path newest_checkpoint(const fs::path& list) {
  const std::string start = read_file_start(list, 4096);
  std::string_view name = trim(std::string_view(start).substr(0, start.find('\n')));
  const bool quoted =
      name.starts_with("model_checkpoint_path:") && std::ranges::count(name, '"') == 2;
  const bool plain = name.ends_with(".pt") || name.ends_with(".dps") || name.ends_with(".index");
  if (!quoted && !plain) return list;
  if (quoted) name = name.substr(name.find('"') + 1, name.rfind('"') - name.find('"') - 1);
  return list.parent_path() /
         fs::path(fmt::format("{}{}", name, quoted ? ".index" : "")).filename();
}

}  // namespace

bool is_dps_checkpoint(const fs::path& path) {
  std::error_code unknown;
  return fs::is_regular_file(path, unknown) &&
         looks_like_dps_checkpoint(read_file_start(path, 256));
}

fs::path find_model(const std::string& name) {
  std::error_code unknown;
  const fs::path path = name;
  if (fs::is_regular_file(name, unknown)) {
    if (path.filename() == "checkpoint") return newest_checkpoint(path);
    const bool part = path.extension() == ".meta" || path.extension() == checkpoint_data_suffix;
    return part ? fs::path(path).replace_extension(".index") : path;
  }
  std::vector<std::string> found;
  for (const char* suffix : {".pb", ".dps"}) {
    if (fs::exists(name + suffix, unknown)) found.push_back(name + suffix);
  }
  // One run's checkpoints under two namings are of different steps.
  if (found.empty() || is_dps_checkpoint(name + ".dps")) {
    for (const char* suffix : {".index", ".pt"}) {
      if (!fs::exists(name + ".pth", unknown) && fs::exists(name + suffix, unknown))
        found.push_back(name + suffix);
    }
  }
  if (found.size() > 1)
    fail("{}: could be {} or {}; give the whole name", name, found[0], found[1]);
  if (!found.empty()) return found[0];
  if (fs::exists(name + ".pth", unknown)) return name + ".pth";
  return fs::is_regular_file(path / "checkpoint", unknown) ? newest_checkpoint(path / "checkpoint")
                                                           : path;
}

ExportFormat export_format(const fs::path& path) {
  if (path.extension() == ".onnx") return ExportFormat::onnx;
  return path.extension() == ".mindir" ? ExportFormat::mindir : ExportFormat::dps;
}

}  // namespace dpsinter
