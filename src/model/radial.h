// The radial functions of se_e2_a in plain float64: s(r), f(s) and g(s) of docs/maths.md.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "model/se_a.h"

namespace dpsinter {

// s and ds/dr.
Dual switched_inverse(const SeABlock& block, double r);

Samples sample(const Embedding& embedding, std::span<const double> x);

// f and g of one pair of types that is not excluded. It refers to the block and the pair.
class RadialFunction {
 public:
  RadialFunction(const SeABlock& block, const TypePair& pair);

  // The channels of f and then of g, with their derivatives by s, always from the embedding.
  Samples exact(std::span<const double> s) const;
  // The same, from the pair's table where there is one and it reaches.
  Samples operator()(std::span<const double> s) const;

  // G(x₀)·x₀ / N: what an empty slot adds to T₀.
  const std::vector<double>& empty_slot() const { return empty_slot_; }

 private:
  const SeABlock* block_;
  const TypePair* pair_;
  const Embedding* embedding_;
  std::vector<double> empty_slot_;
};

}  // namespace dpsinter
