// The neighbour inputs of a program.
#pragma once

#include <numeric>

#include "model/model.h"
#include "systems/frame.h"

namespace dpsinter::program {

// Indices pass through float32, which holds them exactly up to here.
inline constexpr std::size_t atom_limit = 1 << 24;

struct SlotLayout {
  std::size_t ntypes = 0;
  double rcut = 0;
  std::vector<std::size_t> sel;  // For each type in turn, or one number for all together.
  std::optional<std::size_t> max_neighbors;

  std::size_t count() const { return std::reduce(sel.begin(), sel.end()); }
};

SlotLayout slots_of(const Model& model);

struct Slots {
  std::vector<double> offsets;    // [atom][slot][3]
  std::vector<double> neighbors;  // [atom][slot], with -1 in empty ones.
  std::size_t overflowed_atoms = 0;
};

// With the neighbours that the engines choose. Fails on an invalid frame or layout.
Slots fill_slots(const SlotLayout& layout, const Frame& frame);

}  // namespace dpsinter::program
