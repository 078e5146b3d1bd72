#include "support/files.h"

#include <cstdlib>

namespace dpsinter::test {

namespace fs = std::filesystem;

namespace {

// It is elsewhere in the bundle of `make gpu-check`.
fs::path source_folder() {
  const char* given = std::getenv("DPSINTER_SOURCE");
  return given != nullptr ? given : DPSINTER_SOURCE_DIR;
}

}  // namespace

fs::path fixture(const std::string& name) { return source_folder() / "tests" / "fixtures" / name; }

fs::path shared_folder() {
  const char* given = std::getenv("DPSINTER_SHARED");
  return (source_folder() / (given != nullptr ? given : "../shared")).lexically_normal();
}

TempFolder::TempFolder() {
  std::string name = (fs::temp_directory_path() / "dpsinter-test-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) fail("{}: cannot make the folder", name);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace dpsinter::test
