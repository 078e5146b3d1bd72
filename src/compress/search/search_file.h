// From model files to a verdict, for the command line and for Python.
#pragma once

#include "compress/compress_file.h"

namespace dpsinter::search {

// What both the search and `verify` take.
struct CheckOptions {
  std::optional<double> max_force_error;
  std::optional<double> max_energy_error;  // By default a tenth of the force's figure.
  std::optional<double> max_stress_error;
  std::string report;  // An HTML file to write, or empty.
};

struct SearchOptions {
  CheckOptions checks;
  bool retrain = false;
  std::optional<double> time_limit;  // In seconds.
};

struct Verdict {
  std::string text;
  std::string json;
  std::string failure;  // Empty if all is well.
};

// Whether the options ask for a search. Fails on those that do not go together.
bool wants_search(const CompressOptions& files, const SearchOptions& options);

// Writes the output each time that it has verified a faster model.
Verdict search_file(const CompressOptions& files, const SearchOptions& options);

// `files.output` is the compressed model.
Verdict verify_files(const CompressOptions& files, const CheckOptions& options);

}  // namespace dpsinter::search
