#include "core/installation.h"

#include <dlfcn.h>

#include <vector>

namespace dpsinter {
namespace {

namespace fs = std::filesystem;

// Beside the core library, or from the program's folder to that of the libraries.
std::vector<fs::path> library_folders() {
  std::error_code unknown;
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&library_folders), &self);
  const fs::path file = self.dli_fname != nullptr ? self.dli_fname : "";
  if (file.filename().string().starts_with("libdpsinter")) return {file.parent_path()};
  const fs::path prefix = fs::read_symlink("/proc/self/exe", unknown).parent_path().parent_path();
  std::vector<fs::path> folders = {prefix / DPSINTER_LIBDIR, prefix / "lib"};
  for (const fs::path& python : fs::directory_iterator(prefix / "lib", unknown)) {
    if (!python.filename().string().starts_with("python")) continue;
    for (const char* packages : {"site-packages", "dist-packages"})
      folders.push_back(python / packages / DPSINTER_LIBDIR);
  }
  return folders;
}

}  // namespace

fs::path installation_prefix() {
  std::error_code unknown;
  const fs::path folder = fs::read_symlink("/proc/self/exe", unknown).parent_path();
  // A wheel's program is in PREFIX/lib/pythonX.Y/site-packages/dpsinter.scripts.
  if (folder.filename() == "dpsinter.scripts") return (folder / "../../../..").lexically_normal();
  return folder.parent_path();
}

std::optional<fs::path> find_installed(const fs::path& name) {
  for (const fs::path& folder : library_folders()) {
    std::error_code unknown;
    if (fs::exists(folder / name, unknown)) return folder / name;
  }
  return std::nullopt;
}

}  // namespace dpsinter
