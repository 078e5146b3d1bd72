// Piecewise polynomials of one variable with many channels.
#pragma once

#include <cstddef>
#include <span>

#include "core/array.h"
#include "model/network.h"

namespace dpsinter {

// Interval i runs from knots[i] up to, and without, knots[i + 1]. There a channel is
// Σ_p coefficients[i][p][channel] · t^p, where t goes from -1 to 1 across the interval. Past either
// end the spline goes on along its tangent.
struct Spline {
  Array knots;         // [intervals + 1], rising, always float64
  Array coefficients;  // [intervals, order, channels]

  std::size_t intervals() const { return coefficients.shape[0]; }
  std::size_t order() const { return coefficients.shape[1]; }  // The degree, plus one.
  std::size_t channels() const { return coefficients.shape[2]; }
  double upper() const { return knots.values.back(); }

  struct Place {
    std::size_t interval;
    double t;
    double scale;   // dt/dx
    double beyond;  // How far x lies past the nearer end, with its sign. Zero inside.
  };
  Place locate(double x) const;

  bool operator==(const Spline&) const = default;
};

Samples sample(const Spline& spline, std::span<const double> points);

}  // namespace dpsinter
