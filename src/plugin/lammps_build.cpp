#include "plugin/lammps_build.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace dpsinter::plugin {
namespace {

constexpr std::array tested_releases = {20230802, 20240829, 20250722};
constexpr std::string_view banner = "Large-scale Atomic/Molecular Massively Parallel Simulator -";

int number_up_to(std::string_view word, int most) {
  const std::int64_t value = to_integer(word).value_or(0);
  return value > 0 && value <= most ? static_cast<int>(value) : 0;
}

// The text is like "2 Aug 2023 - Update 3".
void read_release(std::string_view text, LammpsBuild& build) {
  constexpr auto months = std::to_array<std::string_view>(
      {"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"});
  std::vector<std::string_view> words = split_words(text);
  words.resize(6);
  const int day = number_up_to(words[0], 31);
  const auto* month = std::ranges::find(months, words[1].substr(0, 3));
  const int year = number_up_to(words[2], 9999);
  if (day == 0 || month == months.end() || year == 0)
    fail("its release {} is not a date", quote(text));
  build.version = fmt::format("{} {} {}", day, *month, year);
  build.release = 10000 * year + 100 * static_cast<int>(month - months.begin() + 1) + day;
  if (words[4] == "Update") build.update = number_up_to(words[5], 99);
}

LammpsBuild::Mpi mpi_named(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  if (has("LAMMPS MPI STUBS")) return LammpsBuild::Mpi::none;
  if (has("Open MPI")) return LammpsBuild::Mpi::open_mpi;
  if (has("MPICH") || has("MVAPICH") || has("Intel(R) MPI")) return LammpsBuild::Mpi::mpich;
  return LammpsBuild::Mpi::other;
}

}  // namespace

std::string LammpsBuild::describe() const {
  const std::array<std::string, 4> names = {"no MPI", "an MPI like MPICH", "Open MPI",
                                            quote(mpi_name)};
  return fmt::format("LAMMPS {}{}, with {} and {} integers", version,
                     update > 0 ? fmt::format(", update {}", update) : "",
                     names.at(static_cast<std::size_t>(mpi)), sizes);
}

bool LammpsBuild::is_tested() const { return std::ranges::count(tested_releases, release) > 0; }

LammpsBuild parse_help(std::string_view help) {
  LammpsBuild build;
  bool in_packages = false;
  LineReader lines(help);
  while (const std::optional<std::string_view> next = lines.next()) {
    const std::string_view line = *next;
    if (line.starts_with(banner)) read_release(line.substr(banner.size()), build);
    if (line.starts_with("MPI v")) {
      build.mpi_name = line;
      build.mpi = mpi_named(line);
    }
    for (const char* sizes : {"SMALLBIG", "BIGBIG", "SMALLSMALL"}) {
      if (line == fmt::format("-DLAMMPS_{}", sizes)) build.sizes = sizes;
    }
    build.has_exceptions_flag |= line == "-DLAMMPS_EXCEPTIONS";
    in_packages = line == "Installed packages:" || (in_packages && !line.starts_with("List of"));
    build.loads_plugins |= in_packages && std::ranges::count(split_words(line), "PLUGIN") > 0;
  }
  if (build.release == 0) fail("it does not answer -h as LAMMPS does");
  if (build.release < tested_releases.front())
    fail("it is LAMMPS {}, and the styles need that of 2 Aug 2023 or a later one", build.version);
  if (build.sizes.empty()) fail("its answer to -h does not give its integer sizes");
  return build;
}

}  // namespace dpsinter::plugin
