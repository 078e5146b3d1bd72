#include "systems/io/units.h"

#include <map>
#include <string>

#include "systems/io/fields.h"

namespace dpsinter {
namespace {

// The constants are those of CODATA 2018.
constexpr double joule = 1 / 1.602176634e-19;
constexpr double hartree = 27.211386245988;
constexpr double kilojoule_per_mole = 1e3 * joule / 6.02214076e23;
constexpr double kilocalorie_per_mole = 4.184 * kilojoule_per_mole;
constexpr double metre = 1e10;
constexpr double bohr = 0.529177210903;
constexpr double newton = joule / metre;
constexpr double pascal = newton / (metre * metre);

using UnitTable = std::map<std::string_view, double>;

std::optional<double> look_up(const UnitTable& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> energy_size(std::string_view name) {
  static const UnitTable table = {{"ev", 1},
                                  {"hartree", hartree},
                                  {"ha", hartree},
                                  {"eh", hartree},
                                  {"au", hartree},
                                  {"a.u.", hartree},
                                  {"rydberg", hartree / 2},
                                  {"ry", hartree / 2},
                                  {"kcal/mol", kilocalorie_per_mole},
                                  {"kcal_mol", kilocalorie_per_mole},
                                  {"kj/mol", kilojoule_per_mole},
                                  {"kj_mol", kilojoule_per_mole},
                                  {"mev", 1e-3}};
  return look_up(table, name);
}

std::optional<double> length_size(std::string_view name) {
  // Unicode has both a letter and a sign for the ångström.
  static const UnitTable table = {{"angstrom", 1}, {"ang", 1},    {"ang.", 1},    {"a", 1},
                                  {"\u00c5", 1},   {"\u212b", 1}, {"bohr", bohr}, {"au", bohr},
                                  {"a.u.", bohr},  {"nm", 10}};
  return look_up(table, name);
}

// The size of "energy/length", where the length has the exponent `power`.
std::optional<double> quotient_size(std::string_view name, int power) {
  const std::size_t slash = name.rfind('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto energy = energy_size(name.substr(0, slash));
  const auto length = length_size(name.substr(slash + 1));
  if (!energy || !length) return std::nullopt;
  return *energy / std::pow(*length, power);
}

std::optional<double> stress_size(std::string_view name) {
  static const UnitTable table = {{"pa", pascal},
                                  {"kpa", 1e3 * pascal},
                                  {"mpa", 1e6 * pascal},
                                  {"gpa", 1e9 * pascal},
                                  {"bar", 1e5 * pascal},
                                  {"kbar", 1e8 * pascal},
                                  {"atm", 101325 * pascal},
                                  {"au", hartree / (bohr * bohr * bohr)},
                                  {"a.u.", hartree / (bohr * bohr * bohr)}};
  for (const std::string_view cubed : {"^3", "**3", "\u00b3", "3"}) {
    if (name.ends_with(cubed)) return quotient_size(name.substr(0, name.size() - cubed.size()), 3);
  }
  return look_up(table, name);
}

}  // namespace

std::optional<double> unit_size(Dimension dimension, std::string_view name) {
  const std::string lower = lower_case(trim(name));
  if (dimension == Dimension::length) return length_size(lower);
  if (dimension == Dimension::energy) return energy_size(lower);
  if (dimension == Dimension::stress) return stress_size(lower);
  return lower == "au" || lower == "a.u." ? hartree / bohr : quotient_size(lower, 1);
}

LammpsUnits lammps_units(std::string_view style) {
  static const std::map<std::string_view, LammpsUnits> styles = {
      {"metal", {1, 1}},
      {"real", {1, kilocalorie_per_mole}},
      {"electron", {bohr, hartree / bohr}},
      {"si", {metre, newton}},
      {"cgs", {1e-2 * metre, 1e-5 * newton}},
      {"micro", {1e-6 * metre, 1e-9 * newton}},
      {"nano", {1e-9 * metre, 1e-12 * newton}}};
  const auto found = styles.find(style);
  if (found == styles.end()) {
    fail("its units are {}, expected metal, real, electron, si, cgs, micro or nano", quote(style));
  }
  return found->second;
}

}  // namespace dpsinter
