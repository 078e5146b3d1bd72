#include "model/spline.h"

#include <algorithm>

namespace dpsinter {

Spline::Place Spline::locate(double x) const {
  const std::vector<double>& at = knots.values;
  const double inside = std::clamp(x, at.front(), at.back());
  const std::size_t i = std::upper_bound(at.begin() + 1, at.end() - 1, inside) - at.begin() - 1;
  const double scale = 2 / (at[i + 1] - at[i]);
  return {i, (inside - at[i]) * scale - 1, scale, x - inside};
}

Samples sample(const Spline& spline, std::span<const double> points) {
  const std::size_t channels = spline.channels();
  Samples samples(points.size(), channels);
  for (std::size_t point = 0; point < points.size(); ++point) {
    const auto [i, t, scale, beyond] = spline.locate(points[point]);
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
      value[c] += slope[c] * beyond;
    }
  }
  return samples;
}

}  // namespace dpsinter
