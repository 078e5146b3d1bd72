// What LAMMPS's data files and dumps share: atoms with IDs, image flags and numbered types.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "systems/frame.h"

namespace dpsinter {

std::int64_t atom_id(std::string_view word);
double image_flag(std::string_view word);

// Puts the types, positions and forces in order of `ids`. Fails if an ID is used twice.
void sort_by_id(std::span<const std::int64_t> ids, Frame& frame);

// The type map for `elements`, where a type that no atom has may lack a name.
std::vector<std::string> with_placeholders(std::vector<std::string> elements);

}  // namespace dpsinter
