// Error-controlled splines of any function of one variable.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "model/spline.h"

namespace dpsinter {

struct FitOptions {
  double lower = 0;
  double upper = 1;
  std::size_t order = 8;  // At least 5.
  // The largest error of any channel's slope, as a fraction of the RMS slope of all channels in
  // the same interval. Values are held to the same fraction of their own size.
  double tolerance = 1e-6;
  std::size_t max_intervals = 256;
  // If positive, no interval but the last is narrower, and one this narrow is kept whatever its
  // error.
  double min_width = 0;
  // A place where the function is known to be less smooth. If it is inside the range, it gets a
  // knot.
  std::optional<double> joint;
};

// Lays intervals from `lower` upwards, each as wide as the tolerance allows. Values and slopes are
// exact at the knots, so the spline's slope is continuous. It ends short of `upper` where the
// intervals run out or the function has a kink, and is empty if that happens at once.
std::optional<Spline> fit_spline(const std::function<Samples(std::span<const double>)>& function,
                                 const FitOptions& options);

}  // namespace dpsinter
