// Error-controlled Chebyshev series of a smooth function of one variable, in a few wide pieces.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace dpsinter {

// A channel is Σ_k coefficients[k][channel] · T_k(t), where t goes from -1 to 1 across the piece.
struct ChebyshevPiece {
  double lower;
  double upper;
  std::size_t order = 0;  // This is the number of terms.
  std::vector<double> coefficients;

  // Returns the points at which the function is sampled. They do not include the ends.
  std::vector<double> nodes() const;
  // Takes a gradient by the coefficients to that by the values at the nodes.
  std::vector<double> to_nodes(std::span<const double> by_coefficient) const;
};

// `function` returns [point][channel]. A piece between two `knots` is halved until the errors of
// its values, and of their change over a tenth of a unit, are within `tolerance` of its RMS value.
// Fails if that takes too many pieces. Values that are not finite give such coefficients.
std::vector<ChebyshevPiece> fit_chebyshev(
    const std::function<std::vector<double>(std::span<const double>)>& function,
    std::span<const double> knots, double tolerance);

}  // namespace dpsinter
