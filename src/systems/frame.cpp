#include "systems/frame.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/array.h"
#include "core/error.h"
#include "core/text.h"
#include "systems/atom_error.h"
#include "systems/io/elements.h"

namespace dpsinter {
namespace {

void require_finite(std::string_view what, const std::vector<double>& values) {
  if (!std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); })) {
    fail("{} holds a value that is not finite", what);
  }
}

// Masses never name a type, because people make them up. But one that belongs to another of the
// model's elements shows that matching by number would go wrong.
void check_mass(const std::vector<double>& masses, std::size_t type,
                const std::vector<std::string>& type_map) {
  // This allows for rounding, and still tells cobalt from nickel.
  constexpr double tolerance = 0.002;
  if (type >= masses.size() || type >= type_map.size()) return;
  const double mass = masses[type];
  const auto has_that_mass = [&](const std::string& name) {
    return std::abs(atomic_mass(name).value_or(0) - mass) < tolerance * mass;
  };
  const auto other = std::ranges::find_if(type_map, has_that_mass);
  // A mass that several types share is a placeholder.
  if (other == type_map.end() || has_that_mass(type_map[type]) ||
      std::ranges::count(masses, mass) > 1) {
    return;
  }
  fail(
      "type {0} has the mass of {1}, but by number it is the model's {2}; end each line of Masses "
      "with its element, as in \"# {1}\"",
      type + 1, *other, type_map[type]);
}

// The model's type for the system's type `type`.
int model_type(const System& system, int type, const std::vector<std::string>& type_map,
               std::size_t ntypes) {
  const auto index = static_cast<std::size_t>(type);
  if (system.type_map.empty() || type_map.empty()) {
    if (!system.numbered && ntypes > 1) {
      fail(
          "it has only element names and the model has only type numbers; give the model names "
          "with \"dpsinter convert-from --name-types\"");
    }
    if (index >= ntypes) {
      fail("it has atoms of type {}, but the model's types are 0 to {}", type, ntypes - 1);
    }
    check_mass(system.masses, index, type_map);
    return type;
  }
  if (index >= system.type_map.size()) fail("type {} has no name in its type map", type);
  const std::string& name = system.type_map[index];
  // A name can stand twice, for two kinds of one element. Only equal maps tell them apart.
  if (system.numbered && system.type_map == type_map) return type;
  const auto matches = std::count(type_map.begin(), type_map.end(), name);
  if (matches != 1) {
    fail("element {} is {} the model's type map ({})", quote(name),
         matches == 0 ? "not in" : "ambiguous in", fmt::join(type_map, " "));
  }
  return static_cast<int>(std::find(type_map.begin(), type_map.end(), name) - type_map.begin());
}

}  // namespace

std::size_t Frame::centre_count() const {
  std::size_t count = 0;
  for (std::size_t atom = 0; atom < size(); ++atom) count += is_centre(atom) ? 1 : 0;
  return count;
}

std::size_t Frame::real_atoms() const {
  return size() - std::count(types.begin(), types.end(), virtual_type);
}

void validate(const Frame& frame) {
  if (frame.size() > system_limits::atoms) {
    fail("{} atoms are past the limit of {}", frame.size(), system_limits::atoms);
  }
  if (frame.positions.size() != frame.size()) {
    fail("there are {} positions for {} atoms", frame.positions.size(), frame.size());
  }
  validate(frame.cell);
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] < virtual_type) fail_at({atom}, "has type {}", frame.types[atom]);
    if (frame.types[atom] == virtual_type) continue;
    for (const double x : frame.positions[atom]) {
      if (std::abs(x) <= system_limits::coordinate) continue;
      fail_at({atom}, "has the coordinate {}, expected a finite one within {:g} Å", x,
              system_limits::coordinate);
    }
  }
  require_finite("fparam", frame.fparam);
  require_finite("aparam", frame.aparam);
}

void match_types(System& system, const std::vector<std::string>& type_map, std::size_t ntypes) {
  with_context(system.name, [&] {
    int last_from = virtual_type;
    int last_to = virtual_type;
    for (Frame& frame : system.frames) {
      for (int& type : frame.types) {
        if (type == virtual_type) continue;
        if (type != last_from) last_to = model_type(system, type, type_map, ntypes);
        last_from = type;
        type = last_to;
      }
    }
  });
  if (!type_map.empty()) system.type_map = type_map;
}

Frame replicate(const Frame& frame, const std::array<std::size_t, 3>& counts) {
  const double atoms = static_cast<double>(std::max<std::size_t>(frame.size(), 1)) *
                       static_cast<double>(counts[0]) * static_cast<double>(counts[1]) *
                       static_cast<double>(counts[2]);
  if (atoms < 1 || atoms > system_limits::atoms) {
    fail("replicating gives {:g} atoms, expected 1 to {}", atoms, system_limits::atoms);
  }
  Frame large{.cell = frame.cell, .fparam = frame.fparam};
  for (int axis = 0; axis < 3; ++axis) {
    if (counts[axis] > 1 && !frame.cell.periodic[axis]) {
      fail("cannot replicate along {}, which is not periodic", "abc"[axis]);
    }
    large.cell.vectors[axis] = scaled(frame.cell.vectors[axis], static_cast<double>(counts[axis]));
  }
  large.positions.reserve(static_cast<std::size_t>(atoms));
  for (std::size_t copy = 0; copy < counts[0] * counts[1] * counts[2]; ++copy) {
    const std::size_t a = copy / counts[2] / counts[1];
    const std::size_t b = copy / counts[2] % counts[1];
    const std::size_t c = copy % counts[2];
    const Vec3 shift = combine(frame.cell.vectors, {static_cast<double>(a), static_cast<double>(b),
                                                    static_cast<double>(c)});
    for (const Vec3& position : frame.positions) large.positions.push_back(add(position, shift));
    large.types.insert(large.types.end(), frame.types.begin(), frame.types.end());
    large.aparam.insert(large.aparam.end(), frame.aparam.begin(), frame.aparam.end());
  }
  return large;
}

std::string describe_frame(const System& system, std::size_t index) {
  if (index < system.frame_numbers.size())
    return fmt::format("{}, frame {}", system.name, system.frame_numbers[index]);
  return system.frames.size() == 1 ? system.name : fmt::format("{}, frame {}", system.name, index);
}

}  // namespace dpsinter
