// Tables of the functions of pairs of types, at the resolution that a precision can use.
#pragma once

#include <optional>

#include "model/model.h"
#include "model/pair_function.h"

namespace dpsinter {

struct TableOptions {
  DType precision = DType::float64;
  // Tables reach this multiple of s at the least distance seen in training.
  double extrapolate = 2;
  // If positive, the finest step allowed, in units of the embedding's input x. The error is then
  // whatever that step gives.
  double step = 0;
  // The number of coefficients in an interval, and FitOptions::tolerance. Zero for what suits the
  // precision.
  std::size_t order = 0;
  double tolerance = 0;
};

// Whether a file holds the block's tables. With more types, an engine builds those that it needs.
bool stores_tables(const Block& block);

// Empty for an embedding that is not smooth. The coefficients are rounded to the precision.
std::optional<Spline> make_table(const Model& model, const PairFunction& function,
                                 const TableOptions& options);

// The distance in Å below which pairs can bypass `table`.
double table_reach(const PairFunction& function, const Spline& table);

}  // namespace dpsinter
