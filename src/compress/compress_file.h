// From a model file to a compressed one, for the command line and for Python.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compress/comparison.h"
#include "compress/run_plan.h"
#include "formats/model_file.h"
#include "tables/pair_table.h"

namespace dpsinter {

struct CompressOptions {
  std::string input;
  std::string output;
  TableOptions tables;                // Its precision is also that of the output.
  std::vector<std::string> data;      // Systems to learn from and to measure the error on.
  std::vector<std::string> names;     // For the types of a model that has none.
  std::vector<std::string> type_map;  // The elements to keep, or empty for all.
  int threads = 0;                    // Zero for default_thread_count().

  bool structures = false;                      // Whether `data` is only where dynamics start.
  std::optional<double> temperature;            // Of those, in K.
  std::optional<Plan> plan;                     // Empty for tables alone.
  std::shared_ptr<train::LabelSource> teacher;  // Null for the plan's, or else the input.
  std::function<bool()> should_stop;
  bool allow_large_error = false;  // Whether a result with no budget is written however bad it is.
};

// With no systems yet. It refers to the options.
PlanInputs inputs_of(const CompressOptions& options);
// What plain `compress` makes of the model: tables and a cast.
Model plainly_compressed(Model model, const TableOptions& tables, int threads);

// The options' files, opened.
struct Source {
  std::string input;
  std::string output;
  ModelFile file;
  std::shared_ptr<const Model> model;  // With the options' names and elements.
  std::vector<System> systems;
  int threads;
};

Source open_source(const CompressOptions& options);

struct CompressReport {
  std::filesystem::path input;
  std::filesystem::path output;
  std::size_t bytes_before = 0;
  std::size_t bytes_after = 0;
  bool changed = false;
  bool written = false;   // False where the output is the input, and nothing changed.
  bool held_out = false;  // Whether the comparison is on frames that a plan did not see.
  Comparison comparison;
};

CompressReport compress_file(const CompressOptions& options);

// With no input: the plan makes a student of the teacher, with the elements of the data. Returns
// its errors from the teacher on frames that it was not trained on, as JSON.
std::string distil_file(const CompressOptions& options);

}  // namespace dpsinter
