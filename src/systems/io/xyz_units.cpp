#include "systems/io/xyz_units.h"

#include "systems/io/units.h"

namespace dpsinter {
namespace {

// What a key gives the unit of: "energy" for ref_energy-unit or units_energy, and "" for units.
std::optional<std::string> subject_of(std::string_view key) {
  Words parts = split_at(key, "-_. ");
  if (parts == Words{"unit", "cell"}) return std::nullopt;
  if (std::erase(parts, "unit") + std::erase(parts, "units") == 0) return std::nullopt;
  std::erase(parts, "ref");
  std::erase(parts, "free");
  std::string subject;
  for (const std::string_view part : parts) subject += part;
  return subject;
}

// A bare "units" does not say what it applies to, so it may only confirm eV and Å. A number
// there counts something, and is no unit.
void check_general_units(std::string_view value) {
  for (const std::string_view item : split_at(value, " \t,;")) {
    bool ours = to_double(item) || lower_case(item) == "metal" || lower_case(item) == "ase";
    for (const Dimension dimension :
         {Dimension::length, Dimension::energy, Dimension::force, Dimension::stress}) {
      ours |= unit_size(dimension, item) == 1;
    }
    if (!ours) {
      fail("the units are {}; name each in energy-unit, force-unit, stress-unit and length-unit",
           quote(value));
    }
  }
}

std::optional<double> unit_of(const XyzPairs& pairs, Dimension dimension, const Words& subjects,
                              std::string_view examples) {
  std::optional<double> found;
  for (const auto& [key, value] : pairs.all()) {
    const auto subject = subject_of(key);
    if (!subject || std::ranges::find(subjects, *subject) == subjects.end()) continue;
    const auto size = unit_size(dimension, value);
    if (!size) fail("{} is {}, expected a unit such as {}", key, quote(value), examples);
    if (found && found != size) fail("{} contradicts another key", key);
    found = size;
  }
  return found;
}

}  // namespace

XyzUnits xyz_units(const XyzPairs& pairs) {
  bool any = false;
  for (const auto& [key, value] : pairs.all()) {
    if (key.find("unit") == std::string::npos) continue;
    any = true;
    if (subject_of(key) == "") check_general_units(value);
  }
  if (!any) return {};

  constexpr std::string_view lengths = "angstrom, bohr or nm";
  constexpr std::string_view energies = "eV, hartree, Ry, kcal/mol or kJ/mol";
  const double length =
      unit_of(pairs, Dimension::length, {"length", "distance"}, lengths).value_or(1);
  const double position = unit_of(pairs, Dimension::length,
                                  {"pos", "position", "positions", "coord", "coords"}, lengths)
                              .value_or(length);
  const double lattice =
      unit_of(pairs, Dimension::length, {"lattice", "cell"}, lengths).value_or(length);
  if (pairs.find("lattice") && position != lattice) {
    fail("the positions and the Lattice have different units; give one for both in length-unit");
  }
  const double energy =
      unit_of(pairs, Dimension::energy, {"energy", "energies"}, energies).value_or(1);
  XyzUnits units{
      .length = position,
      .energy = energy,
      .virial = unit_of(pairs, Dimension::energy, {"virial", "virials"}, energies).value_or(energy),
      .force = unit_of(pairs, Dimension::force, {"force", "forces"}, "eV/angstrom or hartree/bohr"),
      .stress =
          unit_of(pairs, Dimension::stress, {"stress", "stresses"}, "eV/angstrom^3, GPa or kbar")};
  if (units.length == 1 && units.energy == 1) {
    units.force = units.force.value_or(1);
    units.stress = units.stress.value_or(1);
  }
  return units;
}

double XyzUnits::of_force() const {
  if (force) return *force;
  fail(
      "it has no force-unit beside its other units; add one, such as force-unit=hartree/bohr or "
      "force-unit=eV/angstrom");
}

double XyzUnits::of_stress() const {
  if (stress) return *stress;
  fail(
      "it has no stress-unit beside its other units; add one, such as stress-unit=GPa or "
      "stress-unit=eV/angstrom^3");
}

}  // namespace dpsinter
