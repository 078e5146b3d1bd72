// Atomic configurations, and the labels that may come with them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "systems/cell.h"

namespace dpsinter {

// docs/developers/readers.md states these limits. Readers check them before they allocate.
namespace system_limits {
inline constexpr std::size_t atoms = 100'000'000;    // In one frame.
inline constexpr std::size_t neighbors = 100'000;    // Of one atom, inside the cutoff.
inline constexpr std::size_t sites = 1'000'000'000;  // Atoms and their periodic images.
inline constexpr double coordinate = 1e8;            // In Å, for positions and cell vectors.
}  // namespace system_limits

// The type of a placeholder in mixed-type data. It has no energy, and no atom sees it.
inline constexpr int virtual_type = -1;

// Reference values in eV and Å. Absent ones are empty. A reader keeps values that are not finite.
struct Labels {
  std::optional<double> energy;
  std::vector<double> forces;         // [atom][3]
  std::vector<double> virial;         // [3][3]
  std::vector<double> atomic_energy;  // [atom]
  std::vector<double> atomic_virial;  // [atom][3][3]
  // These are for a model whose output is no energy, and are in its own units.
  std::vector<double> values;         // [width]
  std::vector<double> atomic_values;  // [atom][width]

  bool operator==(const Labels&) const = default;
};

struct Frame {
  Cell cell;
  std::vector<Vec3> positions;  // In Å. They need not lie inside the cell.
  std::vector<int> types;
  std::vector<double> fparam;
  std::vector<double> aparam;  // [atom][dimension]
  Labels labels;
  // This is empty, or says for each atom whether it is a ghost, which only surrounds the others and
  // has no energy of its own. A host's list names its own centres, and ignores this.
  std::vector<bool> ghosts;

  std::size_t size() const { return types.size(); }
  std::size_t real_atoms() const;  // Without virtual ones.
  bool is_centre(std::size_t atom) const {
    return types[atom] != virtual_type && (ghosts.empty() || !ghosts[atom]);
  }
  std::size_t centre_count() const;

  bool operator==(const Frame&) const = default;
};

// The frames of one file or data folder. They may differ in size and in types.
struct System {
  std::string name;                   // The path, for messages and output headers.
  std::vector<std::string> type_map;  // Empty if the source names no elements.
  std::vector<Frame> frames;
  // False where the source only names each atom, so that the types' numbers mean nothing.
  bool numbered = true;
  std::vector<double> masses;  // The mass of each type, where a LAMMPS data file gives them.
  // If the frames are only a part of their source, these are the numbers that they have there.
  std::vector<std::size_t> frame_numbers;
};

// Fails unless the cell is valid, and positions and parameters are finite and fit the atom count.
void validate(const Frame& frame);

// Renumbers the system's types to those of a model with `ntypes` types: by name where both sides
// have names, and otherwise unchanged. Fails, naming the system, on an atom that the model lacks,
// and where the masses of unnamed types contradict the model's order.
void match_types(System& system, const std::vector<std::string>& type_map, std::size_t ntypes);

// A supercell, without labels. Atom i of copy c is atom c · frame.size() + i.
Frame replicate(const Frame& frame, const std::array<std::size_t, 3>& counts);

// For messages: "water/data_0, frame 3". Frames count from 0.
std::string describe_frame(const System& system, std::size_t index);

}  // namespace dpsinter
