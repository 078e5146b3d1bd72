// Polynomials that follow a curve over the points of one step. docs/developers/maths.md has the
// method.
#pragma once

#include <cstdint>

#include "train/cpu/curve.h"

namespace dpsinter::train {

class Interpolant {
 public:
  static constexpr std::size_t order = 8;

  // A point's polynomial is Σ_p coefficients[first + p] · tᵖ. A point in no interval has two rows
  // of its own, the curve's value and slope, with t = 0 and scale = 1.
  struct Place {
    std::uint32_t first;
    double t;
    double scale;  // dt/dz
  };
  struct Point {
    double z;
    std::uint32_t index;
  };
  struct Limits {
    double tolerance;     // Of the slope, as a fraction of its largest channel.
    std::size_t too_few;  // So few points are not worth an interval.
  };

  explicit Interpolant(const Kernels<double>& kernels) : pass_(kernels) {}

  // Refers to the first two. Reorders `points`.
  void fit(const Curve& curve, const LoadedEmbeddings& loaded, std::span<Point> points,
           Limits limits);
  // From the loss's gradient by the coefficients.
  void add_gradient(std::span<const double> by_coefficient, double* gradient);

  const std::vector<Point>& alone() const { return alone_; }  // These are in no interval.
  std::size_t shared_rows() const { return order * intervals_.size(); }  // They come first.
  std::vector<double> coefficients;                                      // [row][channel]
  std::vector<Place> places;                                             // By a point's index.

 private:
  struct Interval {
    std::span<Point> points;
    double lower;
    double half_width;
  };

  static Interval interval_over(std::span<Point> points);
  static std::vector<double> knots_of(const std::vector<Interval>& intervals);
  void solve(const std::vector<Interval>& intervals, const Samples& samples);
  bool converged(std::size_t interval, std::size_t channels, double tolerance) const;
  void choose_intervals(const Curve& curve, const LoadedEmbeddings& loaded, std::span<Point> points,
                        Limits limits);

  CurvePass pass_;
  std::size_t channels_ = 0;
  std::vector<Interval> intervals_;
  std::vector<Point> alone_;
};

}  // namespace dpsinter::train
