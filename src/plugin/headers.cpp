#include "plugin/headers.h"

#include <array>
#include <optional>

#include "core/error.h"
#include "core/file.h"

namespace dpsinter::plugin {
namespace {

namespace fs = std::filesystem;

// These are the places in a wheel, an installation, a build by CMake, and a build by make.
constexpr std::array beside_code = {"include/lammps", "../include/lammps", "../src",
                                    "includes/lammps", "."};
constexpr std::array inside_given = {".", "src", "include/lammps", "lammps/include/lammps"};

template <typename Places>
std::optional<fs::path> first_with_headers(const fs::path& start, const Places& places) {
  for (const char* place : places) {
    std::error_code unknown;
    const fs::path folder = fs::canonical(start / place, unknown);
    if (!unknown && fs::exists(folder / "pair.h", unknown) &&
        fs::exists(folder / "lmptype.h", unknown))
      return folder;
  }
  return std::nullopt;
}

// Only a source folder says which release it is. The plugin's own check judges the others.
void require_same_release(const fs::path& folder, const LammpsBuild& build) {
  std::error_code unknown;
  if (!fs::exists(folder / "version.h", unknown)) return;
  const std::string text = read_file_start(folder / "version.h", 4096);
  if (text.find('"' + build.version + '"') != text.npos) return;
  fail("the headers in {} are not those of {}; {}", folder.string(), build.version,
       advice_on_headers(build));
}

}  // namespace

std::string advice_on_headers(const LammpsBuild& build) {
  std::string advice = "give --headers the source folder that it was built from";
  if (!build.is_tested()) return advice;
  // PyPI lacks some updates, and those of one release seldom differ in their headers.
  const std::string release = fmt::format("{}.{}.{}", build.release / 10000,
                                          build.release / 100 % 100, build.release % 100);
  return fmt::format(
      "{0}, or take them from PyPI with\n  pip install --no-deps --target lammps-headers "
      "'lammps>={1},<{1}.{2}'\nand add --headers lammps-headers",
      advice, release, build.update + 1);
}

fs::path find_headers(const LammpsBuild& build, const fs::path& code, const fs::path& given) {
  const std::optional<fs::path> folder = given.empty()
                                             ? first_with_headers(code.parent_path(), beside_code)
                                             : first_with_headers(given, inside_given);
  if (!folder) {
    fail("{}; {}",
         given.empty() ? "it comes without its C++ headers"
                       : fmt::format("{} does not hold LAMMPS's pair.h", given.string()),
         advice_on_headers(build));
  }
  require_same_release(*folder, build);
  return *folder;
}

}  // namespace dpsinter::plugin
