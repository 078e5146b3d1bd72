#include "tables/fit.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace dpsinter {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Function = std::function<Samples(std::span<const double>)>;

struct Piece {
  double end = 0;
  double error = 0;     // In the terms of FitOptions::tolerance.
  Matrix coefficients;  // [power][channel]
};

// Fits one polynomial: the cubic that matches both ends, plus the multiple of (1 - t²)² that best
// matches the slopes at Chebyshev nodes. There are three nodes per coefficient, so the residuals at
// the nodes are a fair measure of the error between them.
class PieceFitter {
 public:
  explicit PieceFitter(Eigen::Index order)
      : nodes_(3 * order), powers_(3 * order, order), power_slopes_(3 * order, order) {
    for (Eigen::Index node = 0; node < powers_.rows(); ++node) {
      const double t = -std::cos(std::numbers::pi * static_cast<double>(node) /
                                 static_cast<double>(powers_.rows() - 1));
      nodes_[node] = t;
      for (int p = 0; p < order; ++p) {
        powers_(node, p) = std::pow(t, p);
        power_slopes_(node, p) = p == 0 ? 0 : p * std::pow(t, p - 1);
      }
    }
    // Gram-Schmidt, twice over, makes the slopes of these bumps orthonormal on the nodes.
    bumps_ = Matrix::Zero(order, order - 4);
    for (Eigen::Index bump = 0; bump < bumps_.cols(); ++bump) {
      Matrix next = Matrix::Zero(order, 1);
      next(bump) = next(bump + 4) = 1;
      next(bump + 2) = -2;
      for (int pass = 0; pass < 2; ++pass) {
        const Matrix slopes = power_slopes_ * next;
        next -= best_bumps(slopes);
      }
      bumps_.col(bump) = next / Matrix(power_slopes_ * next).norm();
    }
  }

  Piece fit(const Function& function, double start, double end) const {
    const double half = (end - start) / 2;
    std::vector<double> points(nodes_.size());
    for (std::size_t i = 0; i < points.size(); ++i) points[i] = start + (nodes_[i] + 1) * half;
    const Samples samples = function(points);
    const Eigen::Index last = powers_.rows() - 1;
    const auto channels = static_cast<Eigen::Index>(samples.channels);
    const Matrix value = Eigen::Map<const Matrix>(samples.value.data(), last + 1, channels);
    const Matrix slope = Eigen::Map<const Matrix>(samples.slope.data(), last + 1, channels) * half;

    Piece piece{end, 0, Matrix::Zero(powers_.cols(), channels)};
    Matrix& c = piece.coefficients;
    for (Eigen::Index channel = 0; channel < channels; ++channel) {
      const double rise = (value(last, channel) - value(0, channel)) / 2;
      c(2, channel) = (slope(last, channel) - slope(0, channel)) / 4;
      c(3, channel) = (slope(last, channel) + slope(0, channel)) / 4 - rise / 2;
      c(0, channel) = value(0, channel) + rise - c(2, channel);
      c(1, channel) = rise - c(3, channel);
    }
    for (int pass = 0; pass < 2; ++pass) c += best_bumps(slope - Matrix(power_slopes_ * c));

    const double root_size = std::sqrt(static_cast<double>(value.size()));
    const double slope_size = slope.norm() / root_size + std::numeric_limits<double>::min();
    const double value_size = value.norm() / root_size + slope_size;
    piece.error = std::max(largest(Matrix(power_slopes_ * c) - slope) / slope_size,
                           largest(Matrix(powers_ * c) - value) / value_size);
    if (!std::isfinite(value_size)) piece.error = std::numeric_limits<double>::infinity();
    return piece;
  }

 private:
  static double largest(const Matrix& errors) { return errors.cwiseAbs().maxCoeff(); }

  // The coefficients of the sum of bumps whose slopes are nearest to `slopes`.
  Matrix best_bumps(const Matrix& slopes) const {
    const Matrix projector = (power_slopes_ * bumps_).transpose();
    return bumps_ * Matrix(projector * slopes);
  }

  std::vector<double> nodes_;  // From -1 to 1.
  Matrix powers_;              // [node][power]
  Matrix power_slopes_;        // [node][power]
  Matrix bumps_;               // [power][bump]: polynomials that are flat and zero at both ends.
};

// Searches from `width` for the widest acceptable piece that begins at `start`.
std::optional<Piece> widest_piece(const PieceFitter& fitter, const Function& function, double start,
                                  double width, const FitOptions& options) {
  const double hopeless = 1e-6 * (options.upper - options.lower);
  std::optional<Piece> best;
  double too_wide = std::numeric_limits<double>::infinity();
  while (width >= hopeless || width <= options.min_width) {
    const bool coarsest = width <= options.min_width;
    const double end = std::min(start + std::max(width, options.min_width), options.upper);
    Piece piece = fitter.fit(function, start, end);
    width = end - start;
    // The slope's error grows as this power of the width.
    const double factor =
        std::pow(0.7 * options.tolerance / piece.error, 1 / static_cast<double>(options.order - 1));
    if (piece.error <= options.tolerance || (coarsest && std::isfinite(piece.error))) {
      best = std::move(piece);
      if (end == options.upper || factor < 1.1 || width > 0.8 * too_wide) break;
      width = std::min(width * std::min(factor, 4.0), std::sqrt(width * too_wide));
    } else {
      if (best || coarsest) break;
      too_wide = width;
      width *= std::clamp(factor, 0.2, 0.85);
    }
  }
  return best;
}

}  // namespace

std::optional<Spline> fit_spline(const Function& function, const FitOptions& options) {
  const PieceFitter fitter(static_cast<Eigen::Index>(options.order));
  std::vector<double> knots = {options.lower};
  Array coefficients;
  double width = (options.upper - options.lower) / 64;
  while (knots.back() < options.upper && knots.size() <= options.max_intervals) {
    FitOptions stretch = options;
    if (options.joint > knots.back())
      stretch.upper = std::min(options.joint.value_or(0), options.upper);
    const auto piece = widest_piece(fitter, function, knots.back(), width, stretch);
    if (!piece) break;
    const Matrix& c = piece->coefficients;
    coefficients.values.insert(coefficients.values.end(), c.data(), c.data() + c.size());
    coefficients.shape = {knots.size(), options.order, static_cast<std::size_t>(c.cols())};
    if (piece->end != options.joint) width = 1.2 * (piece->end - knots.back());
    knots.push_back(piece->end);
  }
  if (knots.size() == 1) return std::nullopt;
  return Spline{Array::of(std::move(knots)), std::move(coefficients)};
}

}  // namespace dpsinter
