// A DPLR model is compressed one half at a time. `--max-error` is for its Wannier model, and all
// other work is for its short-range energy.
#pragma once

#include "compress/inputs.h"
#include "compress/report/report.h"

namespace dpsinter {

// Leaves the inputs with the half to work on, and with labels that are those of that half.
void take_half(const CompressOptions& options, Inputs& inputs);

// Returns the whole model, with `half` in the place of the one that was taken. `compress` finishes
// the other, unless a search has already reduced it.
Model join_halves(Model half, const Model& both,
                  const std::function<Model(const Model&)>& compress);

// Returns a field with the whole model's forces wherever its Ewald sum exists, and else the half's.
ForceField with_long_range(ForceField half, const Inputs& inputs);

// Adds to the evidence how far the forces of the whole output are from those of the whole input.
void check_whole_model(const CompressOptions& options, const Inputs& inputs, Report& report);

}  // namespace dpsinter
