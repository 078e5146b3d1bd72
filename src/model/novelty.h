// The terms of an atom's novelty, and the weight that it gives the original.
// docs/developers/maths.md has the formulas. The CUDA kernels include this file, so it does not
// include the model.
#pragma once

#include <algorithm>

namespace dpsinter {

// An atom is familiar up to the first novelty, and runs on the original alone from the second.
inline constexpr double familiar_novelty = 1;
inline constexpr double full_novelty = 4;

// A pair that is this much closer than the guard knows, in Å, has the full novelty by itself. An
// atom takes tens of steps to cross it, so the blend does not disturb an integrator.
inline constexpr double close_pair_depth = 0.3;

struct NoveltyTerm {
  double value;
  double slope;
};

// The pair must be closer than `closest`. The slope is by r², the square of its distance.
constexpr NoveltyTerm close_pair_novelty(double r2, double closest) {
  const double width = 2 * closest * close_pair_depth;
  const double depth = (closest * closest - r2) / width;
  return {full_novelty * depth * depth, -2 * full_novelty * depth / width};
}

// All three arguments are normalised. The novelty is full at 2% of the range outside it. A range of
// one value still has room for the rounding of that value.
constexpr double parameter_novelty(double value, double low, double high) {
  const double width = std::max(0.02 * (high - low), 1e-3);
  const double excess = std::max(std::max(low - value, value - high), 0.0) / width;
  return full_novelty * excess * excess;
}

// A novelty that is not a number counts as full.
constexpr bool is_familiar(double novelty) { return novelty <= familiar_novelty; }
constexpr bool needs_reduced(double novelty) { return novelty < full_novelty; }

// Returns the original's weight, and its slope by the novelty.
constexpr NoveltyTerm guard_weight(double novelty) {
  if (is_familiar(novelty)) return {0, 0};
  if (!needs_reduced(novelty)) return {1, 0};
  const double width = full_novelty - familiar_novelty;
  const double u = (novelty - familiar_novelty) / width;
  return {u * u * u * (10 - 15 * u + 6 * u * u), 30 * u * u * (1 - u) * (1 - u) / width};
}

// An engine that is given a share for an atom adds the forces of
// share.energy · (its energy) + share.novelty · (its novelty).
struct Share {
  double energy = 0;
  double novelty = 0;
};

}  // namespace dpsinter
