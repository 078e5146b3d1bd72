// Dynamics in which springs draw pairs of atoms together. They reach the barriers that keep atoms
// apart, which a free run meets too seldom to teach a student, but often enough to end a long run.
#pragma once

#include "measure/dynamics.h"

namespace dpsinter {

// Frames of one short run, without labels. About one atom in eight is in a pair: an atom, and one
// of its nearest neighbours of some type within `rcut`. The run ends early if a pair falls in by
// itself.
std::vector<Frame> squeezed_frames(const ForceField& field, const Frame& start,
                                   const std::vector<double>& masses, double rcut,
                                   double temperature, std::uint64_t seed);

}  // namespace dpsinter
