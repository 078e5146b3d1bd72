// What all engines and the trainer share for a model whose output is no energy.
#pragma once

#include "engine/evaluator.h"

namespace dpsinter {

// Gives the centres that the head skips their constant values, and adds up the frame's. Returns the
// number of the other centres.
std::size_t total_values(const Head& head, const NeighborSearch& search, Result& result);

// Returns the number of the frame's atoms whose values the head computes.
std::size_t count_selected(const Head& head, const Frame& frame);

// An engine leaves out the atoms that are not selected. The result has descriptors for those too.
Model with_every_type_selected(Model model);

// Returns what each atom's values count for in those of the frame.
double share_in_total(const Head& head, const Frame& frame);

// Returns the `value_weights` with which the energy is one component of the frame's value.
std::vector<double> weights_of_component(const Head& head, const Frame& frame,
                                         std::size_t component);

}  // namespace dpsinter
