// A sample is a piece of a run at one step, with the original's results for it.
#pragma once

#include "compress/search/budget.h"
#include "engine/evaluator.h"
#include "tune/ranks.h"

namespace dpsinter::tune {

using search::Budget;

// The largest of thousands of components varies by a factor of three from one step to another, so
// it counts against the budget only from this many times that.
inline constexpr double largest_allowance = 60;

struct Sample {
  // A small system is here whole. Of a large one there is a box of centres, inside a shell of
  // ghosts. Its labels are the original's, once it has been labelled.
  Frame frame;
  // An atom is in the core if all its neighbours are centres, so that its force is complete.
  std::vector<bool> core;
  // These centres have most to teach: they needed the original, or had a large force or error.
  std::vector<bool> notable;
  double neighbors = 0;  // This is the mean number within the cutoff of a centre.
  double volume = 0;     // This is the volume of the centres in Å³, as their neighbours imply it.

  // Sets the two members above.
  void count_neighbors(double rcut);
  // `result` is that of the reduced model which was running when the sample was taken.
  void find_notable(const Result& result, const Budget& budget);
  double energy_per_atom() const;
};

// The differences of a model's results from a sample's labels.
struct SampleErrors {
  double force = 0;    // This is the RMS over the components in the core, in eV/Å.
  double largest = 0;  // This is the largest of those components.
  double energy = 0;   // This is in eV per atom, and has a sign.
  double stress = 0;   // This is the RMS over the components, in eV/Å³.

  // Returns the largest fraction of its budget that an error takes.
  double budget_used(const Budget& budget) const;
};

SampleErrors errors_on(const Sample& sample, const Result& result);

// Collective. Each rank computes a portion of the frame's centres, and all get the whole result. If
// any rank fails, all do.
Result compute_together(Evaluator& evaluator, const Frame& frame, const Ranks& ranks);

}  // namespace dpsinter::tune
