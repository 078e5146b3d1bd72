#include "tables/chebyshev.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "model/dpa4c.h"

namespace dpsinter {
namespace {

constexpr std::size_t node_count = dpa4c::most_terms;
// A series has converged if this many of its last terms are negligible. Even for a coarse table
// they must be below the second number, since it takes its values at the ends from the whole
// series.
constexpr std::size_t spare_terms = 6;
constexpr double finest_needed = 2e-5;
using dpa4c::most_pieces;

double node_angle(std::size_t node) {
  return std::numbers::pi * (static_cast<double>(node) + 0.5) / node_count;
}

// Returns the share of a node's value in a coefficient.
double node_share(std::size_t term, std::size_t node) {
  static const std::vector<double> shares = [] {
    std::vector<double> all;
    for (std::size_t k = 0; k < node_count; ++k) {
      for (std::size_t j = 0; j < node_count; ++j)
        all.push_back((k == 0 ? 1 : 2) * std::cos(static_cast<double>(k) * node_angle(j)) /
                      node_count);
    }
    return all;
  }();
  return shares[term * node_count + node];
}

// Drops the terms from `order` on. At the ends, T_k is ±1 and its slope ±k². So the last two terms
// of each parity can take over both from the dropped ones, and the pieces still join smoothly.
void cut_smoothly(ChebyshevPiece& piece, std::size_t channels) {
  for (std::size_t k = piece.order; k < node_count; ++k) {
    const std::size_t last = piece.order - 2 + (k - piece.order) % 2;
    const std::size_t before = last - 2;
    const double share = static_cast<double>(k * k - before * before) /
                         static_cast<double>(last * last - before * before);
    for (std::size_t c = 0; c < channels; ++c) {
      const double dropped = piece.coefficients[k * channels + c];
      piece.coefficients[last * channels + c] += share * dropped;
      piece.coefficients[before * channels + c] += (1 - share) * dropped;
    }
  }
  piece.coefficients.resize(piece.order * channels);
}

// Sets the coefficients, and returns whether they converged.
bool expand(const std::vector<double>& values, double tolerance, ChebyshevPiece& piece) {
  const std::size_t channels = values.size() / node_count;
  std::vector<double>& coefficients = piece.coefficients;
  coefficients.assign(values.size(), 0);
  for (std::size_t k = 0; k < node_count; ++k) {
    for (std::size_t j = 0; j < node_count; ++j) {
      const double share = node_share(k, j);
      for (std::size_t c = 0; c < channels; ++c)
        coefficients[k * channels + c] += share * values[j * channels + c];
    }
  }
  double square = 0;
  for (const double value : values) square += value * value;
  const double size = std::sqrt(square / static_cast<double>(values.size()));
  // The slope of T_k is at most k².
  const auto weight = [&](std::size_t k) {
    return 1 + 0.2 * static_cast<double>(k * k) / (piece.upper - piece.lower);
  };
  double error = 0;
  bool converged = true;
  for (piece.order = node_count; piece.order > 4; --piece.order) {
    const std::size_t k = piece.order - 1;
    double largest = 0;
    for (std::size_t c = 0; c < channels; ++c)
      largest = std::max(largest, std::abs(coefficients[k * channels + c]));
    error += largest * weight(k);
    if (k + spare_terms >= node_count)
      converged &= !(error > std::min(tolerance, finest_needed) * size);
    if (error > tolerance * size) break;
  }
  cut_smoothly(piece, channels);
  return converged;
}

}  // namespace

std::vector<double> ChebyshevPiece::nodes() const {
  std::vector<double> points;
  for (std::size_t j = 0; j < node_count; ++j)
    points.push_back(std::lerp(lower, upper, (1 + std::cos(node_angle(j))) / 2));
  return points;
}

std::vector<double> ChebyshevPiece::to_nodes(std::span<const double> by_coefficient) const {
  const std::size_t channels = by_coefficient.size() / order;
  std::vector<double> by_value(node_count * channels);
  for (std::size_t j = 0; j < node_count; ++j) {
    for (std::size_t k = 0; k < order; ++k) {
      const double share = node_share(k, j);
      for (std::size_t c = 0; c < channels; ++c)
        by_value[j * channels + c] += share * by_coefficient[k * channels + c];
    }
  }
  return by_value;
}

std::vector<ChebyshevPiece> fit_chebyshev(
    const std::function<std::vector<double>(std::span<const double>)>& function,
    std::span<const double> knots, double tolerance) {
  std::vector<ChebyshevPiece> pieces;
  for (std::size_t i = 1; i < knots.size(); ++i) pieces.push_back({knots[i - 1], knots[i]});
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    if (expand(function(piece->nodes()), tolerance, *piece)) {
      ++piece;
      continue;
    }
    const double middle = (piece->lower + piece->upper) / 2;
    if (pieces.size() == most_pieces)
      fail("it changes too fast near {:.3g} for {} pieces of a table", middle, most_pieces);
    const ChebyshevPiece near{piece->lower, middle};
    piece->lower = middle;
    piece = pieces.insert(piece, near);
  }
  return pieces;
}

}  // namespace dpsinter
