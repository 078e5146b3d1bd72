// A tally of the atoms that had more neighbours than a model's `sel` has slots for.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "model/model.h"
#include "systems/neighbor_search.h"

namespace dpsinter {

// The `sel` of each of the model's blocks in turn.
std::vector<std::size_t> flat_sel(const Model& model);

struct Overflow {
  std::size_t frames = 0;
  std::size_t overflowed_frames = 0;
  std::size_t atoms = 0;  // An atom counts once for each frame.
  std::size_t overflowed_atoms = 0;
  // The least `sel` that holds every neighbour and is nowhere below the model's, as flat_sel()
  // lays it out.
  std::vector<std::size_t> needed_sel;

  bool operator==(const Overflow&) const = default;
};

// Raises `needed_sel` until it holds `neighbors`, which are all those of one centre.
void make_room(const Model& model, std::span<const Neighbor> neighbors,
               std::span<std::size_t> needed_sel);

// A sentence with the totals, the model's `sel` and the one that would do.
std::string describe_overflow(const Overflow& overflow, const Model& model);

}  // namespace dpsinter
