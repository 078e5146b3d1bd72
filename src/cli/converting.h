// What the commands that convert a model share: nothing is written if the model would change.
#pragma once

#include "cli/arguments.h"
#include "formats/conversion.h"

namespace dpsinter::cli {

// The most by which the results of a converted model may differ on probe structures.
struct Allowance {
  double force_share;      // The RMS difference, as a share of the RMS force.
  double energy_per_atom;  // In eV.
};

// This leaves room for arithmetic in float32, and for nothing else.
inline constexpr Allowance same_results = {1e-4, 1e-4};
// This leaves room for weights in 16 bits. It is about a fitted model's own error.
inline constexpr Allowance rounded_results = {0.05, 0.01};

Argument allow_changes_argument(bool& allowed);

// Compares the two models, and writes the file. If the model has changed, it fails unless
// `allow_changes` is set.
void write_conversion(Conversion conversion, const Allowance& allowance, bool allow_changes);

}  // namespace dpsinter::cli
