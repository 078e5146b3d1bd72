// Finding a guarded reduction of the original from the samples of a run. Nothing here reads the
// clock, so the same samples and threads give the same model.
#pragma once

#include "tune/sample_store.h"

namespace dpsinter::tune {

struct Task {
  // It has tables, and the precision of the result.
  std::shared_ptr<const Model> original;
  const SampleStore* store;  // Its samples have labels, and there is at least one.
  Budget budget;
  // A search leaves more room in the budget for each check that has failed in this run.
  int failed_checks = 0;
  int threads = 1;
};

// Both functions return a guarded model whose energy error on the newest sample is about zero, so
// that a switch to it moves the energy only by the error of the model before it.

// Returns the least work that fits the budget, or nothing if no reduction is worth its guard.
std::optional<Model> search_reduction(const Task& task);
// Keeps the reduced part, and fits its guard to all the samples. It returns nothing if that part is
// no longer good enough for them. This costs far less than a search.
std::optional<Model> refit_guard(const Task& task, const Model& guarded);

// These estimate the work of the two functions. `atoms` is the number of centres in a sample.
double search_work(const Model& original, double atoms, double neighbors);
double refit_work(const Model& guarded, double atoms, double neighbors);

// Returns the force budget for which a search or a run made the model, if it records one.
std::optional<double> recorded_budget(const Model& model);

}  // namespace dpsinter::tune
