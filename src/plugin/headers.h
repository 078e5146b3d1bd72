// Finding the C++ headers that a LAMMPS was built from.
#pragma once

#include <filesystem>

#include "plugin/lammps_build.h"

namespace dpsinter::plugin {

// `code` is the library or the program that holds LAMMPS's code. `given` is the user's folder, or
// empty. Fails if there are no headers, or if they say that they are of another release.
std::filesystem::path find_headers(const LammpsBuild& build, const std::filesystem::path& code,
                                   const std::filesystem::path& given);

// This tells the user how to get the right headers.
std::string advice_on_headers(const LammpsBuild& build);

}  // namespace dpsinter::plugin
