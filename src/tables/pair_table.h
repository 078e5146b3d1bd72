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

// Where the types only scale one embedding, the pairs' own tables are faster to read, but their
// cost grows with the square of the number of types. This returns whether that many `types` share
// one table of the embedding instead.
bool shares_table(const Block& block, std::size_t types);

// Returns a table of G(x) that serves every pair with this embedding. It is empty for an embedding
// that is a spline already, or is not smooth.
std::optional<Spline> make_shared_table(const Model& model, const Block& block,
                                        std::size_t embedding, const TableOptions& options);

// Returns whether a file can hold the block's tables. With more types, an engine builds those that
// it needs.
bool stores_tables(const Block& block);

// Empty for an embedding that is not smooth. The coefficients are rounded to the precision.
std::optional<Spline> make_table(const Model& model, const PairFunction& function,
                                 const TableOptions& options);

// The distance in Å below which pairs can bypass `table`.
double table_reach(const PairFunction& function, const Spline& table);

}  // namespace dpsinter
