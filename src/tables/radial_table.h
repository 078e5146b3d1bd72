// Tables of the radial functions f and g, at the resolution that a precision can use.
#pragma once

#include <optional>

#include "model/model.h"

namespace dpsinter {

struct TableOptions {
  DType precision = DType::float64;
  // Tables reach this multiple of s at the least distance seen in training.
  double extrapolate = 2;
  // If positive, the finest step allowed, in units of the embedding's input x. The error is then
  // whatever that step gives.
  double step = 0;
};

// Empty for a pair that is excluded, and for an embedding that is not smooth. The
// coefficients are rounded to the precision.
std::optional<Spline> make_table(const Model& model, const SeABlock& block, const TypePair& pair,
                                 const TableOptions& options);

// The distance in Å below which pairs bypass `table`.
double table_reach(const SeABlock& block, const Spline& table);

}  // namespace dpsinter
