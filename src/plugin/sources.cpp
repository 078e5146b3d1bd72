#include "plugin/sources.h"

#include <set>

#include "core/error.h"
#include "core/file.h"
#include "core/installation.h"

namespace dpsinter::plugin {
namespace {

namespace fs = std::filesystem;

fs::path installed(const char* name) {
  const std::optional<fs::path> path = find_installed(name);
  if (!path) fail("this installation of dpsinter lacks {}; install it again", name);
  return *path;
}

void copy_files(const fs::path& from, const fs::path& to, std::string_view extension) {
  constexpr std::size_t most_bytes = 1 << 20;
  fs::create_directories(to);
  for (const fs::path& file : fs::directory_iterator(from)) {
    if (file.extension() == extension)
      write_file(to / file.filename(), read_file(file, most_bytes));
  }
}

}  // namespace

Sources::Sources()
    : folder_(installed("dpsinter/source")), library_(installed("libdpsinter.so.1")) {}

std::string Sources::as_one_file(const std::string& prefix) const {
  std::set<std::string> names;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (file.extension() == ".cpp") names.insert(file.filename().string());
  }
  std::string text;
  for (const std::string& name : names) text += fmt::format("#include \"{}{}\"\n", prefix, name);
  return text;
}

void Sources::write_for_compiling_in(const fs::path& target) const {
  copy_files(folder_ / "compiled_in", target, ".h");
  copy_files(folder_ / "dpsinter", target / "dpsinter", ".h");
  for (const char* extension : {".h", ".cpp"}) copy_files(folder_, target / "dpsinter", extension);
  write_file(target / "pair_dpsinter.cpp", as_one_file("dpsinter/"));
}

}  // namespace dpsinter::plugin
