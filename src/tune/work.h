// A run decides by counted work and never by the clock, so that it can be repeated. The unit is
// about a nanosecond on one core with AVX-512. Only ratios matter, and those hold on other CPUs.
#pragma once

#include "model/model.h"

namespace dpsinter::tune {

// Returns the work of one atom's energy and forces. `neighbors` is the mean number of atoms within
// the model's cutoff. For a guarded model this is the work of a familiar atom.
double atom_work(const Model& model, double neighbors, DType precision);

// Returns the work of making an engine for the model, and of building the tables that it lacks.
double setup_work(const Model& model);

}  // namespace dpsinter::tune
