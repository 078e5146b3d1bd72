// From a model to a program.
#pragma once

#include "model/model.h"
#include "program/program.h"

namespace dpsinter::program {

// Fails, naming the feature, on a model that lower() does not cover.
void require_covered(const Model& model);

// In float32, but for the energy biases. Tables are left out: it evaluates what they were made
// from.
Program lower(const Model& model);

// For each type, all that the program adds to an atom's energy in float64.
std::vector<double> energy_biases(const Model& model);

}  // namespace dpsinter::program
