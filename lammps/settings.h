// The arguments of the pair_style command. docs/lammps.md describes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace dpsinter_lammps {

struct DeviationSettings {
  int frequency = 100;
  std::string file = "model_devi.out";
  bool atomic = false;
  std::optional<double> relative_force;
  std::optional<double> relative_virial;
};

// Where fparam or aparam comes from.
struct Source {
  enum class Kind { none, values, compute, fix, ttm };

  Kind kind = Kind::none;
  std::string keyword;
  std::vector<double> values;
  std::string id;
  int index = 0;  // Into a fix's vector, from 1. Zero for its scalar.
};

struct TuningSettings {
  double max_force_error = 0;  // In the units of the run. It is zero for no tuning.
  std::string save;
  std::string report;
};

struct Settings {
  std::vector<std::string> models;
  std::string engine;
  std::string precision;
  int threads = 0;
  std::optional<std::size_t> rank_on_node;  // This is no argument. It chooses among the GPUs.
  DeviationSettings deviation;
  TuningSettings tuning;
  Source fparam;
  std::vector<double> fparam_start;  // Stands in for a fix that has no average yet.
  Source aparam;
  std::string ttm;
  bool allow_exclusions = false;
  bool short_range_only = false;
};

Settings parse_settings(const std::vector<std::string>& words);

// For messages.
std::string keyword_list();

}  // namespace dpsinter_lammps
