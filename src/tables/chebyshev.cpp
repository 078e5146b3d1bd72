#include "tables/chebyshev.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace dpsinter {
namespace {

constexpr std::size_t node_count = 56;
// A series has converged only if at least this many of its last terms are negligible.
constexpr std::size_t spare_terms = 6;
constexpr std::size_t most_pieces = 64;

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
  const double allowed = tolerance * std::sqrt(square / static_cast<double>(values.size()));
  double error = 0;
  for (piece.order = node_count; piece.order > 2; --piece.order) {
    const std::size_t k = piece.order - 1;
    double largest = 0;
    for (std::size_t c = 0; c < channels; ++c)
      largest = std::max(largest, std::abs(coefficients[k * channels + c]));
    // The slope of T_k is at most k².
    error += largest * (1 + 0.2 * static_cast<double>(k * k) / (piece.upper - piece.lower));
    if (error > allowed) break;
  }
  coefficients.resize(piece.order * channels);
  return piece.order + spare_terms <= node_count;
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
