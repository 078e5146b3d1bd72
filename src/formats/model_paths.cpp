#include "formats/model_paths.h"

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dps/dps.h"

namespace dpsinter {

namespace fs = std::filesystem;

fs::path find_model(const std::string& name) {
  std::error_code unknown;
  if (fs::is_regular_file(name, unknown)) return name;
  std::vector<std::string> found;
  for (const char* suffix : {".pb", ".dps"}) {
    if (fs::exists(name + suffix, unknown)) found.push_back(name + suffix);
  }
  if (found.size() > 1)
    fail("{}: could be {} or {}; give the whole name", name, found[0], found[1]);
  if (!found.empty()) return found[0];
  return fs::exists(name + ".pth", unknown) ? name + ".pth" : name;
}

fs::path dps_output(const std::string& name) {
  fs::path path = name;
  std::error_code unknown;
  if (!path.has_filename() || fs::is_directory(path, unknown)) {
    fail("{}: the output must be a file, not a folder", name);
  }
  if (!path.has_extension() && !fs::is_other(path, unknown)) return name + ".dps";
  for (const char* suffix : {".pb", ".pbtxt", ".pth", ".pt", ".dp", ".yaml"}) {
    if (path.extension() != suffix) continue;
    if (fs::is_regular_file(path, unknown) && !looks_like_dps(read_file_start(path, 16))) {
      fail("{}: the output is a .dps file, and would replace a model of another format", name);
    }
    log_warning("{}: despite its name this will be a .dps file, which DeePMD-kit cannot open",
                name);
  }
  return path;
}

}  // namespace dpsinter
