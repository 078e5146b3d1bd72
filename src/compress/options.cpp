#include "compress/options.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace dpsinter {
namespace {

void require_search_options(const CompressOptions& options) {
  if (options.plan || options.teacher)
    fail(
        "the search chooses its own recipe; to check another against a budget, use dpsinter "
        "verify");
  if (options.allow_large_error)
    fail("the search keeps to its budget; leave out --allow-large-error, or raise the budget");
  budget_of(options.budget);
  if (const auto& limit = options.time_limit; limit && !(*limit > 0 && *limit <= 1e9))
    fail("the time limit is {}, expected up to 1e9 s", *limit);
  if (options.data.empty()) fail("the search needs frames; give --data, or --structure");
}

void require_value_options(const CompressOptions& options) {
  const BudgetOptions& budget = options.budget;
  if (const double limit = budget.max_error.value_or(0); !(limit > 0 && std::isfinite(limit)))
    fail("an error budget is {}, expected above 0", limit);
  if (budget.max_force_error || budget.max_energy_error || budget.max_stress_error) {
    fail(
        "--max-error cannot go with the budgets of an energy. For DPLR, compress with --max-error "
        "and then with --max-force-error");
  }
  if (options.retrain || options.properties || !options.temperatures.empty())
    fail(
        "--retrain, --properties and --temperature need an energy, and cannot go with --max-error");
}

void refuse_search_options(const CompressOptions& options) {
  if (!options.report.empty())
    fail(
        "--report needs --max-force-error or --max-error; for any other model, use dpsinter verify "
        "--report");
  if (options.budget.max_energy_error || options.budget.max_stress_error || options.retrain ||
      options.time_limit || options.properties)
    fail("the search's options need its budget, --max-force-error");
  if (!options.plan && (options.structures || !options.temperatures.empty() || options.teacher))
    fail("--structure, --temperature and a teacher need --max-force-error or --recipe");
  if (options.makes_guard() && options.data.empty())
    fail("a guard needs frames; give --data, or --structure");
}

void require_training_options(const CompressOptions& options) {
  if (options.on_gpu && !options.recipe_trains() && !options.retrain)
    fail("--engine cuda is for training; it needs --retrain, or a recipe that trains");
  const bool saves = !options.control.checkpoint.empty();
  // A search decides by the clock, so neither a second run nor another rank would repeat it.
  if ((saves || options.control.ranks->size() > 1) && !options.recipe_trains())
    fail("--checkpoint and --mpi need a recipe that trains");
  const auto in_python = [](const auto& one) {
    return one->step().algorithm.starts_with("python:");
  };
  if (saves && std::ranges::any_of(options.plan.value().recipe, in_python))
    fail("a checkpoint cannot hold the state of an algorithm that is written in Python");
}

}  // namespace

void require_consistent(const CompressOptions& options) {
  if (options.budget.max_error) require_value_options(options);
  if (options.task == Task::verify) return;
  if (options.searches()) {
    require_search_options(options);
  } else {
    refuse_search_options(options);
  }
  require_training_options(options);
}

search::Budget budget_of(const BudgetOptions& options) {
  const double force = options.max_force_error.value_or(1e-3);
  const search::Budget budget{force, options.max_energy_error.value_or(force / 10),
                              options.max_stress_error.value_or(force / 10)};
  for (const double limit : {budget.force, budget.energy, budget.stress}) {
    if (!(limit > 0 && std::isfinite(limit)))
      fail("an error budget is {}, expected above 0", limit);
  }
  return budget;
}

}  // namespace dpsinter
