// The Newton-Schulz iteration, which moves a matrix's singular values towards 1.
#pragma once

#include <span>

#include "core/array.h"

namespace dpsinter::train {

// One iteration takes each singular value s to linear · s + cubic · s³ + quintic · s⁵.
struct OddQuintic {
  double linear;
  double cubic;
  double quintic;
};

// Divides the matrix by its Frobenius norm, and then applies the polynomials in turn, in float32.
Array orthogonalized(const Array& matrix, std::span<const OddQuintic> polynomials,
                     const std::string& instruction_set);

}  // namespace dpsinter::train
