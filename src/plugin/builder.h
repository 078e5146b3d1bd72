// Builds the LAMMPS plugin for the user's own LAMMPS.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace dpsinter::plugin {

struct BuildOptions {
  std::string lmp;
  std::filesystem::path output;
  std::filesystem::path headers;  // If this is empty, they are looked for beside LAMMPS.
  std::vector<std::string> compiler;
  bool compile_in = false;  // A LAMMPS that cannot load plugins implies it.
};

// Returns what the user is to do next. A plugin appears in the output only after it has passed.
std::string build_plugin(const BuildOptions& options);

}  // namespace dpsinter::plugin
