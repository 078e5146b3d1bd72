#include "systems/io/elements.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "systems/io/limits.h"

namespace dpsinter {
namespace {

const std::vector<std::string_view>& symbols() {
  static const std::vector<std::string_view> all = split_words(
      "H He "
      "Li Be B C N O F Ne "
      "Na Mg Al Si P S Cl Ar "
      "K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr "
      "Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe "
      "Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At "
      "Rn "
      "Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv Ts "
      "Og");
  return all;
}

}  // namespace

std::string_view element_symbol(int atomic_number) { return symbols()[atomic_number - 1]; }

bool is_element_symbol(std::string_view word) {
  return std::find(symbols().begin(), symbols().end(), word) != symbols().end();
}

int TypeMapBuilder::type_of(std::string_view name) {
  if (const auto found = types_.find(name); found != types_.end()) return found->second;
  const auto type = static_cast<int>(types_.size());
  if (type == system_limits::types) fail("the species are past the limit of {}", type);
  types_.emplace(name, type);
  return type;
}

std::vector<std::string> TypeMapBuilder::names() const {
  std::vector<std::string> names(types_.size());
  for (const auto& [name, type] : types_) names[type] = name;
  return names;
}

}  // namespace dpsinter
