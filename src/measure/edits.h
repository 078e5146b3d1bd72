// Changes to a frame that give it strain, surfaces or defects. The results have no labels.
#pragma once

#include "core/random.h"
#include "systems/frame.h"

namespace dpsinter {

// Row k of the matrix is what the k-th unit vector becomes.
Frame deformed(Frame frame, const Mat3& matrix);

// Opens a gap of this many Å across the last periodic axis. A frame with none loses half its atoms.
Frame cut_slab(Frame frame, double gap);
// Returns the contents of one cell, in open space.
Frame cut_cluster(Frame frame);
// Shifts each cell by this many Å against the one below it, which makes a stacking fault.
Frame slipped(Frame frame, double distance);

Frame without_atom(Frame frame, std::size_t atom);
// Adds a copy of one of the atoms, in the largest hole that it finds.
Frame with_interstitial(Frame frame, Random& random);
// One atom in ten takes the type of another.
Frame with_swapped_types(Frame frame, Random& random);

}  // namespace dpsinter
