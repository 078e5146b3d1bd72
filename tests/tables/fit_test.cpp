#include "tables/fit.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace dpsinter::test {
namespace {

template <typename Function>
auto one_channel(Function function) {
  return [=](std::span<const double> points) {
    Samples samples(points.size(), 1);
    for (std::size_t i = 0; i < points.size(); ++i) {
      samples.value[i] = function(points[i]).value;
      samples.slope[i] = function(points[i]).slope;
    }
    return samples;
  };
}

// A gentle line with a sharp step at 0.3.
Dual step(double x) {
  const double t = std::tanh(200 * (x - 0.3));
  return {x + t, 1 + 200 * (1 - t * t)};
}

Dual at(const Spline& spline, double x) {
  const Samples samples = sample(spline, {&x, 1});
  return {samples.value[0], samples.slope[0]};
}

TEST(Fit, MeetsItsToleranceBetweenTheNodes) {
  for (const auto& [order, tolerance] : {std::pair(8U, 1e-6), std::pair(16U, 1e-10)}) {
    const Spline spline =
        fit_spline(one_channel(step), {.order = order, .tolerance = tolerance}).value();
    EXPECT_EQ(spline.upper(), 1);
    for (int i = 0; i <= 20000; ++i) {
      const double x = i / 20000.0;
      ASSERT_NEAR(at(spline, x).value, step(x).value, 3 * tolerance) << x;
      ASSERT_NEAR(at(spline, x).slope / step(x).slope, 1, 10 * tolerance) << x;
    }
  }
}

TEST(Fit, PutsItsKnotsWhereTheFunctionBends) {
  const Spline spline = fit_spline(one_channel(step), {}).value();
  const auto near_step =
      std::ranges::count_if(spline.knots.values, [](double x) { return std::abs(x - 0.3) < 0.05; });
  EXPECT_LT(spline.intervals(), 60U);
  EXPECT_GT(static_cast<double>(near_step), 0.7 * static_cast<double>(spline.intervals()));
}

TEST(Fit, IsContinuousInValueAndSlopeHoweverCoarse) {
  const Spline spline = fit_spline(one_channel(step), {.min_width = 0.145}).value();
  ASSERT_GT(spline.intervals(), 2U);
  for (std::size_t i = 1; i < spline.intervals(); ++i) {
    const double knot = spline.knots[i];
    EXPECT_GE(knot - spline.knots[i - 1], 0.145 - 1e-12);
    EXPECT_NEAR(at(spline, std::nextafter(knot, 0)).value, at(spline, knot).value, 1e-11);
    EXPECT_NEAR(at(spline, std::nextafter(knot, 0)).slope, at(spline, knot).slope, 1e-9);
  }
}

TEST(Fit, StopsAtAKinkAndNeverCrossesIt) {
  const auto kinked = [](double x) { return Dual{std::abs(x - 0.4), x < 0.4 ? -1.0 : 1.0}; };
  const Spline spline = fit_spline(one_channel(kinked), {}).value();
  EXPECT_LE(spline.upper(), 0.4);
  EXPECT_GT(spline.upper(), 0.39);
}

TEST(Fit, StopsWhenItsIntervalsRunOut) {
  const Spline spline = fit_spline(one_channel(step), {.max_intervals = 4}).value();
  EXPECT_EQ(spline.intervals(), 4U);
  EXPECT_LT(spline.upper(), 0.3);
}

TEST(Fit, GivesNothingForAFunctionThatIsNotFinite) {
  for (const double min_width : {0.0, 0.1}) {
    EXPECT_FALSE(fit_spline(one_channel([](double) {
                              return Dual{NAN, 0};
                            }),
                            {.min_width = min_width}));
  }
}

}  // namespace
}  // namespace dpsinter::test
