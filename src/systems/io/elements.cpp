#include "systems/io/elements.h"

#include <algorithm>
#include <array>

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

std::optional<double> atomic_mass(std::string_view symbol) {
  // To curium, and to the few digits that a time step needs.
  static constexpr std::array masses = {
      1.008, 4.003, 6.94,  9.012, 10.81, 12.01, 14.01, 16.0,  19.0,  20.18, 22.99, 24.31,
      26.98, 28.09, 30.97, 32.06, 35.45, 39.95, 39.1,  40.08, 44.96, 47.87, 50.94, 52.0,
      54.94, 55.85, 58.93, 58.69, 63.55, 65.38, 69.72, 72.63, 74.92, 78.97, 79.9,  83.8,
      85.47, 87.62, 88.91, 91.22, 92.91, 95.95, 97.0,  101.1, 102.9, 106.4, 107.9, 112.4,
      114.8, 118.7, 121.8, 127.6, 126.9, 131.3, 132.9, 137.3, 138.9, 140.1, 140.9, 144.2,
      145.0, 150.4, 152.0, 157.3, 158.9, 162.5, 164.9, 167.3, 168.9, 173.0, 175.0, 178.5,
      180.9, 183.8, 186.2, 190.2, 192.2, 195.1, 197.0, 200.6, 204.4, 207.2, 209.0, 209.0,
      210.0, 222.0, 223.0, 226.0, 227.0, 232.0, 231.0, 238.0, 237.0, 244.0, 243.0, 247.0};
  const auto index =
      static_cast<std::size_t>(std::ranges::find(symbols(), symbol) - symbols().begin());
  return index < masses.size() ? std::optional(masses[index]) : std::nullopt;
}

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
