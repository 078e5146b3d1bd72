// The reductions that need no training, as the search and a tuned run both try them.
#pragma once

#include <nlohmann/json.hpp>

#include "compress/calibration.h"
#include "tables/pair_table.h"

namespace dpsinter::search {

// A workshop makes candidates of one model. It refers to that and to the calibration.
struct Workshop {
  const Model* base;
  Calibration* calibration;
  TableOptions tables;
  int threads = 1;
  // This is called before each algorithm, and may throw.
  std::function<void()> poll = [] {};

  // Returns the model after one more algorithm, which is written as in a recipe.
  Model then(Model model, const nlohmann::ordered_json& algorithm) const;
  // Zeros stand for what suits the precision.
  Model tabulated(Model model, std::size_t order = 0, double tolerance = 0) const;
};

// This gets every candidate, and returns whether it stays within that share of what is allowed.
using Fits = std::function<bool(const Model& model, double share)>;

// Errors of the stages add in squares, so each stage gets a rising share of what is allowed.
struct Shares {
  double descriptor;
  // Each is tried in turn, and the ranks of the layers then take the rest. Zero prunes nothing.
  std::vector<double> pruning;
};

// At each stage, a bisection finds the smallest setting that stays within its share.
void climb_ladders(const Workshop& workshop, double force_budget, const Shares& shares,
                   const Fits& fits);

// Such as "16×4 channels, tables of order 8, layers 32/16 32 32, retrained".
std::string summary_of(const Model& model);

}  // namespace dpsinter::search
