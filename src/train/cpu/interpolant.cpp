#include "train/cpu/interpolant.h"

#include <Eigen/LU>
#include <cmath>

namespace dpsinter::train {
namespace {

constexpr std::size_t order = Interpolant::order;
constexpr std::size_t knots = order / 2;
constexpr std::array<double, knots> knot_places = {-1, -0.4472135954999579, 0.4472135954999579, 1};
constexpr double least_half_width = 1e-5;

using Square = Eigen::Matrix<double, order, order>;

// From the values at the knots, and then the slopes by t, to the powers' coefficients.
const Square& hermite() {
  static const Square inverse = [] {
    Square basis;
    for (int knot = 0; knot < static_cast<int>(knots); ++knot) {
      for (int p = 0; p < basis.cols(); ++p) {
        basis(knot, p) = std::pow(knot_places[knot], p);
        basis(knot + basis.rows() / 2, p) = p * std::pow(knot_places[knot], p - 1);
      }
    }
    return Square(basis.inverse());
  }();
  return inverse;
}

// The same, with slopes by z.
Square factors_of(double half_width) {
  Square factors = hermite();
  factors.rightCols<knots>() *= half_width;
  return factors;
}

// An interval's rows of values, and then of slopes.
template <typename Values>
auto knot_rows(Values& samples, std::size_t interval) {
  std::array<decltype(samples.value.data()), order> rows{};
  for (std::size_t knot = 0; knot < knots; ++knot) {
    rows[knot] = &samples.value[(interval * knots + knot) * samples.channels];
    rows[knots + knot] = &samples.slope[(interval * knots + knot) * samples.channels];
  }
  return rows;
}

template <typename Value>
std::array<Value*, order> power_rows(Value* first, std::size_t channels) {
  std::array<Value*, order> rows{};
  for (std::size_t p = 0; p < order; ++p) rows[p] = first + p * channels;
  return rows;
}

// out = factors · in
void mix(const Square& factors, const std::array<const double*, order>& in,
         const std::array<double*, order>& out, std::size_t channels) {
  for (int i = 0; i < factors.rows(); ++i) {
    const Eigen::Matrix<double, 1, order> f = factors.row(i);
    double* row = out[i];
#pragma omp simd
    for (std::size_t m = 0; m < channels; ++m) {
      row[m] = (f[0] * in[0][m] + f[1] * in[1][m]) + (f[2] * in[2][m] + f[3] * in[3][m]) +
               ((f[4] * in[4][m] + f[5] * in[5][m]) + (f[6] * in[6][m] + f[7] * in[7][m]));
    }
  }
}

}  // namespace

Interpolant::Interval Interpolant::interval_over(std::span<Point> points) {
  double lower = points[0].z;
  double upper = lower;
  for (const Point& point : points) {
    lower = std::min(lower, point.z);
    upper = std::max(upper, point.z);
  }
  return {points, lower, std::max((upper - lower) / 2, least_half_width)};
}

std::vector<double> Interpolant::knots_of(const std::vector<Interval>& intervals) {
  std::vector<double> z;
  for (const Interval& interval : intervals) {
    for (const double t : knot_places) z.push_back(interval.lower + (t + 1) * interval.half_width);
  }
  return z;
}

void Interpolant::solve(const std::vector<Interval>& intervals, const Samples& samples) {
  coefficients.resize(intervals.size() * order * channels_);
  for (std::size_t index = 0; index < intervals.size(); ++index) {
    mix(factors_of(intervals[index].half_width), knot_rows(samples, index),
        power_rows(&coefficients[index * order * channels_], channels_), channels_);
  }
}

// The slope's error is about a tenth of the first coefficient that is left out.
bool Interpolant::converged(std::size_t interval, std::size_t channels, double tolerance) const {
  const auto largest = [&](std::size_t power) {
    double size = 0;
    for (std::size_t m = 0; m < channels; ++m)
      size = std::max(size, std::abs(coefficients[(interval * order + power) * channels + m]));
    return size;
  };
  const double error = 0.05 * std::max(largest(order - 1), 0.1 * largest(order - 2));
  return error <= tolerance * largest(1) + 1e-14 * largest(0);
}

void Interpolant::choose_intervals(const Curve& curve, const LoadedEmbeddings& loaded,
                                   std::span<Point> points, Limits limits) {
  std::vector<Interval> pending;
  const auto consider = [&](std::span<Point> some, bool allowed) {
    if (allowed && some.size() > limits.too_few) {
      pending.push_back(interval_over(some));
    } else {
      alone_.insert(alone_.end(), some.begin(), some.end());
    }
  };
  consider(points, curve.smooth());
  if (curve.inert_x) intervals_ = std::exchange(pending, {});
  while (!pending.empty()) {
    const std::vector<Interval> tried = std::exchange(pending, {});
    solve(tried, pass_.sample(curve, loaded, knots_of(tried)));
    for (std::size_t index = 0; index < tried.size(); ++index) {
      const Interval& interval = tried[index];
      if (converged(index, channels_, limits.tolerance)) {
        intervals_.push_back(interval);
        continue;
      }
      const double middle = interval.lower + interval.half_width;
      const auto is_low = [&](const Point& point) { return point.z < middle; };
      const std::span<Point> all = interval.points;
      const std::size_t low = std::partition(all.begin(), all.end(), is_low) - all.begin();
      const bool divided = low > 0 && low < all.size();
      consider(all.first(low), divided);
      consider(all.subspan(low), divided);
    }
  }
}

void Interpolant::fit(const Curve& curve, const LoadedEmbeddings& loaded, std::span<Point> points,
                      Limits limits) {
  channels_ = curve.channels();
  intervals_.clear();
  alone_.clear();
  choose_intervals(curve, loaded, points, limits);

  std::vector<double> z = knots_of(intervals_);
  for (const Point& point : alone_) z.push_back(point.z);
  const Samples samples = pass_.sample(curve, loaded, z);
  solve(intervals_, samples);
  places.resize(points.size());
  for (std::size_t index = 0; index < intervals_.size(); ++index) {
    const Interval& interval = intervals_[index];
    const double scale = 1 / interval.half_width;
    for (const Point& point : interval.points) {
      places[point.index] = {static_cast<std::uint32_t>(index * order),
                             (point.z - interval.lower) * scale - 1, scale};
    }
  }
  for (std::size_t i = 0; i < alone_.size(); ++i) {
    places[alone_[i].index] = {static_cast<std::uint32_t>(shared_rows() + 2 * i), 0, 1};
    for (const std::vector<double>* source : {&samples.value, &samples.slope}) {
      const double* row = &(*source)[(intervals_.size() * knots + i) * channels_];
      coefficients.insert(coefficients.end(), row, row + channels_);
    }
  }
}

void Interpolant::add_gradient(std::span<const double> by_coefficient, double* gradient) {
  Samples by(intervals_.size() * knots + alone_.size(), channels_);
  for (std::size_t index = 0; index < intervals_.size(); ++index) {
    mix(factors_of(intervals_[index].half_width).transpose(),
        power_rows(&by_coefficient[index * order * channels_], channels_), knot_rows(by, index),
        channels_);
  }
  for (std::size_t i = 0; i < alone_.size(); ++i) {
    const double* in = &by_coefficient[(shared_rows() + 2 * i) * channels_];
    const std::size_t at = (intervals_.size() * knots + i) * channels_;
    std::copy_n(in, channels_, &by.value[at]);
    std::copy_n(in + channels_, channels_, &by.slope[at]);
  }
  pass_.add_gradient(by, gradient);
}

}  // namespace dpsinter::train
