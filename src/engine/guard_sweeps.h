// The tuned engines run a guarded model in up to three sweeps over its centres:
//
// 1. The reduced model screens every centre. It adds the forces of those that are familiar.
// 2. The original takes the others, each with its weight w.
// 3. The reduced model takes those with w < 1 again, with the weight 1 - w and the gradient of w.
//
// That gradient is multiplied by the difference of the two energies, so it has to come last. In
// familiar conditions the first sweep is the only one.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/evaluator.h"
#include "model/novelty.h"

namespace dpsinter {

// A sweep adds to a result's forces and virials, and sets the atomic energies and the values of
// its centres.
struct Sweep {
  bool on_original = false;
  // The shares are indexed by atom, and a centre whose share of energy is zero is left out. A sweep
  // with no shares takes every centre. If the model has a guard it then screens them, and writes
  // each one's novelty in the place of its guard weight.
  std::span<const Share> shares;
};

// Turns the novelty of each atom, which a sweep with no shares leaves, into its weight.
void weigh_novel_atoms(Result& result);

class GuardSweeps {
 public:
  // `sweep` must write to `result`. A model with no guard takes one sweep.
  void run(const Model& model, const Request& request, Result& result,
           const std::function<void(const Sweep&)>& sweep);

 private:
  struct Novel {
    std::size_t atom;
    NoveltyTerm weight;
    double energy;
  };

  void list_novel_atoms(Result& result);
  // Calls visit(kept value, value in the result, weight) for each value of each novel atom.
  template <typename Visit>
  void for_each_value(Result& result, Visit visit);

  std::vector<Novel> novel_;
  std::vector<Share> shares_;
  std::vector<double> values_;  // These are the values of the novel atoms, in turn.
};

}  // namespace dpsinter
