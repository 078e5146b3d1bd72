#include "formats/dpmodel/electrons.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "systems/io/elements.h"

namespace dpsinter::dpmodel {
namespace {

// The electrons in each subshell. Their names sort by shell, with the letters as digits: 32 is 3d.
using Subshells = std::map<int, int>;

int orbitals_in(int subshell) { return 2 * (subshell % 10) + 1; }

Subshells ground_state(int electrons, std::string_view symbol) {
  Subshells filled;
  for (const int subshell :
       {10, 20, 21, 30, 31, 40, 32, 41, 50, 42, 51, 60, 43, 52, 61, 70, 53, 62, 71}) {
    filled[subshell] = std::min(electrons, 2 * orbitals_in(subshell));
    electrons -= filled[subshell];
  }
  // The exceptions to that order. An element moves one electron each time that it is named.
  const auto move = [&](int from, int to, std::string_view elements) {
    const auto count = static_cast<int>(std::ranges::count(split_words(elements), symbol));
    filled[from] -= count;
    filled[to] += count;
  };
  move(40, 32, "Cr Cu");
  move(50, 42, "Nb Mo Ru Rh Pd Pd Ag");
  move(43, 52, "La Ce Gd");
  move(60, 52, "Pt Au");
  move(53, 62, "Ac Th Th Pa U Np Cm");
  move(70, 62, "Ds Rg");
  return filled;
}

}  // namespace

std::vector<double> electron_configuration(std::string_view symbol) {
  if (!is_element_symbol(symbol))
    fail("use_econf_tebd needs the names of elements, and {} is none", quote(symbol));
  int number = 1;
  while (element_symbol(number) != symbol) ++number;
  const double unit = 1 / std::sqrt(last_element);
  std::vector<double> values;
  for (const auto& [subshell, count] : ground_state(number, symbol)) {
    for (int orbital = 0; orbital < orbitals_in(subshell); ++orbital) {
      values.push_back(count > orbitals_in(subshell) + orbital ? unit : -unit);
      values.push_back(count > orbital ? unit : -unit);
    }
  }
  return values;
}

}  // namespace dpsinter::dpmodel
