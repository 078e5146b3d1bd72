// The tables of `dp compress`.
//
// A table has one row per interval, which holds for each channel the six coefficients of a quintic
// in the distance from the interval's start. Its ranges are `lower`, `upper`, `end`, `fine` and
// `coarse`. Intervals are `fine` wide from `lower` to `upper`, and `coarse` wide from there to
// `end`. One of se_e3 has `both_signs`: it starts with coarse intervals from -`end` to `lower`.
#pragma once

#include <optional>

#include "model/spline.h"

namespace dpsinter::formats {

// The same polynomials as a spline. Empty if the table and its ranges do not fit together.
std::optional<Spline> read_deepmd_table(const Array& table, const Array& ranges,
                                        std::size_t channels, bool both_signs = false);

}  // namespace dpsinter::formats
