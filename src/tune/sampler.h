// Taking a sample from the atoms of all ranks. No message grows with the size of the system.
#pragma once

#include <optional>

#include "core/random.h"
#include "tune/sample.h"

namespace dpsinter::tune {

// A system of up to this many atoms is sampled whole.
inline constexpr std::size_t most_atoms_whole = 4096;

// Collective. Returns the `place` of one rank, which is drawn in proportion to `weight`. It returns
// nothing if every weight is zero. `random` must be the same on all ranks.
std::optional<Vec3> draw_place(const Vec3& place, std::size_t weight, const Ranks& ranks,
                               Random& random);

// Collective. `own` has this rank's atoms in the whole system's cell. The sample lies around the
// anchor, or else around a random atom. It is the same on all ranks, and has no labels yet.
Sample take_sample(const Frame& own, const Model& model, std::optional<Vec3> anchor,
                   const Ranks& ranks, Random& random);

}  // namespace dpsinter::tune
