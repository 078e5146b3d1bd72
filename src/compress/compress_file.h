// From a model file to a compressed one, for the command line and for Python.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compress/comparison.h"
#include "tables/pair_table.h"

namespace dpsinter {

struct CompressOptions {
  std::string input;
  std::string output;
  TableOptions tables;                // Its precision is also that of the output.
  std::vector<std::string> data;      // Systems to measure the error on.
  std::vector<std::string> names;     // For the types of a model that has none.
  std::vector<std::string> type_map;  // The elements to keep, or empty for all.
  int threads = 0;                    // Zero for default_thread_count().
};

struct CompressReport {
  std::filesystem::path input;
  std::filesystem::path output;
  std::size_t bytes_before = 0;
  std::size_t bytes_after = 0;
  bool changed = false;
  bool written = false;  // False where the output is the input, and nothing changed.
  Comparison comparison;
};

CompressReport compress_file(const CompressOptions& options);

}  // namespace dpsinter
