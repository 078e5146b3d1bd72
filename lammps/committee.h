// The models of one pair style, and the elements that LAMMPS's types stand for.
#pragma once

#include <span>

#include "member.h"

namespace dpsinter_lammps {

// The first drives the run. If that one tunes itself and there are others, its original follows it.
using Committee = std::vector<Member>;

// Returns the members whose deviation is measured.
std::span<const Member> voters_of(const Committee& committee);

// Fails unless all take the same parameters.
Committee load_committee(LAMMPS_NS::LAMMPS* lmp, const Settings& settings);

// Sets each member's `types` from the names of pair_coeff, of which there may be none. Types that
// are left over become unknown_type.
void assign_types(Committee& committee, const std::vector<std::string>& names, int count);

// The pair style hands this out under the name of `naming_key`, so that other styles give LAMMPS's
// types the same meaning.
struct TypeNaming {
  // Both are by LAMMPS type, less one. An element is empty if the type has none, and "NULL" if
  // pair_coeff says so.
  std::vector<std::string> elements;
  std::vector<int> types;
  double ewald_beta = 0;  // This is the model's, if it has a long-range part.
};
inline constexpr const char* naming_key = "dpsinter_naming";

TypeNaming naming_of(const Member& member, const std::vector<std::string>& names);

// For the log: "1 = O, 2 = H, 3 = NULL".
std::string describe_types(const Member& member);

}  // namespace dpsinter_lammps
