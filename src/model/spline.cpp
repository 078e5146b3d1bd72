#include "model/spline.h"

#include <algorithm>

namespace dpsinter {

Samples sample(const Spline& spline, std::span<const double> points) {
  const std::vector<double>& knots = spline.knots.values;
  const std::size_t channels = spline.channels();
  Samples samples(points.size(), channels);
  for (std::size_t point = 0; point < points.size(); ++point) {
    const double x = std::clamp(points[point], knots.front(), knots.back());
    const std::size_t i =
        std::upper_bound(knots.begin() + 1, knots.end() - 1, x) - knots.begin() - 1;
    const double scale = 2 / (knots[i + 1] - knots[i]);
    const double t = (x - knots[i]) * scale - 1;

    double* value = &samples.value[point * channels];
    double* slope = &samples.slope[point * channels];
    for (std::size_t power = spline.order(); power-- > 0;) {
      const double* row = &spline.coefficients.values[(i * spline.order() + power) * channels];
      for (std::size_t c = 0; c < channels; ++c) {
        slope[c] = slope[c] * t + value[c];
        value[c] = value[c] * t + row[c];
      }
    }
    for (std::size_t c = 0; c < channels; ++c) {
      slope[c] *= scale;
      value[c] += slope[c] * (points[point] - x);
    }
  }
  return samples;
}

}  // namespace dpsinter
