// For a fixed pair of types, every family's embedding is a function of one variable z. This is that
// function in plain float64, and what the pair's table holds.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "model/block.h"

namespace dpsinter {

// Part p is G(x) · (1 + w · gate) · projection · (constant + slope · s), with
// x = (s - mean) / deviation. The first part is less `offset`. It refers to the block.
struct PairFunction {
  struct Part {
    double constant;
    double slope;
  };
  // s and w, with their derivatives by z.
  struct Point {
    Dual s;
    Dual weight;
  };

  const Block* block;
  std::size_t embedding;
  double mean;
  double deviation;
  std::vector<double> type_inputs;     // The embedding's inputs after x.
  std::vector<double> gate;            // Empty for none.
  std::span<const double> projection;  // [embedded][channel], or empty for none.
  std::vector<Part> parts = {{1, 0}};
  std::vector<double> offset;  // Empty for none. Only the first `channels` count.
  // If positive, z and s are the product of two neighbours' vectors, which is at most this times
  // the product of their s. It has a sign, so the table holds the part at z, and then at -z.
  double product_scale = 0;

  bool mirrored() const { return product_scale > 0; }
  std::size_t table_channels() const { return (mirrored() ? 2 : parts.size()) * block->channels; }
  // The largest z of neighbours at the distance r.
  double variable(double r) const;
  Point at(double z) const;

  // The table's channels, with their derivatives by z, always from the embedding.
  Samples exact(std::span<const double> z) const;
  // The same, from `table` where there is one and it reaches.
  Samples operator()(std::span<const double> z, const std::optional<Spline>& table) const;
};

// The neighbour's type embedding, and then perhaps the centre's.
std::vector<double> type_values(const Block& block, std::size_t centre, std::size_t neighbor);

// G alone. The pair must have an embedding. `neighbor` is ntypes for an empty slot of a pool.
PairFunction embedding_of(const Block& block, std::size_t centre, std::size_t neighbor);

// Empty for a pair that needs no table.
std::optional<PairFunction> function_of(const Block& block, std::size_t centre,
                                        std::size_t neighbor);

// G(x) · (1 + weight · gate) · projection, which for x outside the range of s is no value of the
// function.
std::vector<double> embed(const PairFunction& function, double x, double weight);

}  // namespace dpsinter
