// What the commands `compress` and `verify`, and their Python forms, are asked to do.
#pragma once

#include <string>
#include <vector>

#include "compress/plan.h"
#include "compress/search/budget.h"
#include "tables/pair_table.h"

namespace dpsinter {

enum class Task {
  compress,  // Adds tables to the input, follows a plan, or searches within a budget.
  distil,    // Has no input. The plan makes a student of the teacher, with the data's elements.
  verify,    // Checks the output against the input, and writes no model.
};

// A search and `verify` hold a model to these limits.
struct BudgetOptions {
  std::optional<double> max_force_error;
  std::optional<double> max_energy_error;  // The default is a tenth of the force's figure.
  std::optional<double> max_stress_error;  // So is this.
  std::optional<double> max_error;  // This is for an output that is no energy, in its own units.
};

struct CompressOptions {
  Task task = Task::compress;
  std::string input;
  std::string output;
  std::string report;                 // An HTML file to write, or empty.
  std::vector<std::string> names;     // These name the types of a model that has no names.
  std::vector<std::string> type_map;  // The elements to keep, or empty for all.
  std::string head;                   // The head to take from a multi-task checkpoint, or empty.
  std::string part;                   // The part of a guarded input to start from, or empty.
  TableOptions tables;                // Its precision is also that of the output.

  std::vector<std::string> data;     // The systems to learn from and to measure errors on.
  bool structures = false;           // Whether `data` is only where dynamics start.
  std::vector<double> temperatures;  // The temperatures of those dynamics, in K.

  std::optional<Plan> plan;                     // Empty for tables alone, or for a search.
  std::shared_ptr<train::LabelSource> teacher;  // Null for the plan's, or else the input.
  bool allow_large_error = false;  // Whether a result with no budget is written however bad it is.

  BudgetOptions budget;
  bool properties = false;  // Whether the evidence has the properties of the first frame's crystal.
  bool retrain = false;     // Whether a search also trains students.
  std::optional<double> time_limit;  // The time for a search, in seconds.

  std::vector<std::string> command;  // The words that asked for the task, for its report.
  int threads = 0;                   // Zero means default_thread_count().
  bool on_gpu = false;               // Whether training runs on a GPU.
  RunControl control;                // The driver fills in its `gpu` and its `job`.

  bool searches() const {
    return task == Task::compress && (budget.max_force_error || budget.max_error);
  }
  bool makes_guard() const { return searches() || (plan && plan->guard_reach); }
  bool recipe_trains() const { return plan && plan->trains(); }
};

// Fails on options that do not go together.
void require_consistent(const CompressOptions& options);

// Fills in the defaults, and fails on a limit that is not positive.
search::Budget budget_of(const BudgetOptions& options);

}  // namespace dpsinter
