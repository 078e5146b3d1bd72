// How one LAMMPS was built, as far as `lmp -h` tells.
#pragma once

#include <string>
#include <string_view>

namespace dpsinter::plugin {

struct LammpsBuild {
  enum class Mpi { none, mpich, open_mpi, other };

  std::string version;  // As in "22 Jul 2025".
  int release = 0;      // As in 20250722.
  int update = 0;
  Mpi mpi = Mpi::other;
  std::string mpi_name;  // In the library's own words.
  std::string sizes;     // SMALLBIG, BIGBIG or SMALLSMALL.
  bool has_exceptions_flag = false;
  bool loads_plugins = false;

  std::string describe() const;
  // Whether this is one of the stable releases that the plugin is tested with.
  bool is_tested() const;
};

// Fails if the text is not LAMMPS's help, or if the release is too old for the styles.
LammpsBuild parse_help(std::string_view help);

}  // namespace dpsinter::plugin
