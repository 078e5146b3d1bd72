#include "tables/dpa4c_table.h"

#include <algorithm>

#include "core/error.h"
#include "model/dpa4c.h"

namespace dpsinter {
namespace {

// The pieces end at these shares of the cutoff. More would have shorter series, but the engine
// would have more empty slots.
constexpr std::array piece_ends = {0.0, 0.2, 0.5, 1.0};

std::vector<ChebyshevPiece> fit_profiles(const Block& block, double tolerance) {
  std::array knots = piece_ends;
  for (double& knot : knots) knot *= block.rcut;
  const auto sample = [&](std::span<const double> r) {
    return dpa4c::exact_profiles(block, r).value;
  };
  return with_context("the radial net of dpa4c",
                      [&] { return fit_chebyshev(sample, knots, tolerance); });
}

}  // namespace

std::vector<ChebyshevPiece> dpa4c_profiles(const Block& block, DType precision) {
  const auto& family = std::get<Dpa4c>(block.family);
  // Each tolerance is a little above what rounding in that precision costs anyway.
  if (family.series.empty()) return fit_profiles(block, precision == DType::float64 ? 1e-10 : 2e-5);
  const std::size_t channels = family.series.shape[2];
  std::vector<ChebyshevPiece> pieces;
  for (std::size_t index = 0; index + 1 < family.knots.size(); ++index) {
    std::vector<double> values = take(family.series, std::array{index}).values;
    while (values.size() > 1 && values.back() == 0) values.pop_back();
    const std::size_t order = (values.size() + channels - 1) / channels;
    values.resize(order * channels);
    pieces.push_back({family.knots[index], family.knots[index + 1], order, std::move(values)});
  }
  return pieces;
}

void tabulate_dpa4c(Block& block, double tolerance, DType precision) {
  const std::vector<ChebyshevPiece> pieces = fit_profiles(block, tolerance);
  auto& family = std::get<Dpa4c>(block.family);
  const std::size_t order = std::ranges::max(pieces, {}, &ChebyshevPiece::order).order;
  const std::size_t channels = family.channels + family.modes;
  family.series = {{pieces.size(), order, channels}, {}};
  std::vector<double> knots = {0};
  for (const ChebyshevPiece& piece : pieces) {
    std::ranges::copy(piece.coefficients, std::back_inserter(family.series.values));
    family.series.values.resize(knots.size() * order * channels);
    knots.push_back(piece.upper);
  }
  family.knots = Array::of(std::move(knots));
  family.series.cast(precision);
}

}  // namespace dpsinter
