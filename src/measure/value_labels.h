// The labels of a model whose output is no energy. Only the model knows their name and their size,
// so they are read as extra arrays.
#pragma once

#include "model/head.h"
#include "systems/stored_system.h"

namespace dpsinter {

// `name` is that of the head. These are the array of the frames, and both spellings of the atoms'.
std::vector<ExtraArray> value_arrays(const std::string& name);

// Moves the arrays of value_arrays(), which start at extra number `first`, into the labels.
void take_value_labels(StoredFrames& frames, std::size_t first);

// An array of atoms may have rows for the selected atoms alone. This gives it a row for every atom,
// with zeros in the new ones. Fails if it has neither size.
void spread_over_atoms(const Head& head, const Frame& frame, std::size_t width,
                       std::string_view name, std::vector<double>& values);

// Checks the sizes of the frame's labels, and spreads them. The frame has the model's types.
void fit_value_labels(const Head& head, Frame& frame);

// Gives the frames the labels that their data set has. `numbers` are theirs in that set, ascending.
void read_value_labels(const Head& head, std::span<const std::size_t> numbers, System& system);

}  // namespace dpsinter
