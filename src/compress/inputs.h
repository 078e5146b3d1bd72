// The models and frames that the options name, read from their files.
#pragma once

#include "compress/options.h"
#include "core/progress.h"
#include "formats/model_file.h"
#include "measure/sampling.h"

namespace dpsinter {

struct Inputs {
  std::string input;   // The path of the original. It is empty for Task::distil.
  std::string output;  // The path of the result, which for Task::verify exists already.
  ModelFile file;      // This is the original as it is stored.
  // The original, with the names and elements of the result. For Task::distil it has only those.
  std::shared_ptr<const Model> model;
  // Where a guard is to be made, `model` has only the types that the frames have. If that is not
  // all of them, this is the original with all, and `present` has their numbers in it.
  std::shared_ptr<const Model> whole;
  std::vector<std::size_t> present;
  // For DPLR this is the original with both halves, and `model` is only one of them.
  std::shared_ptr<const Model> both_halves;
  std::shared_ptr<const Model> compressed;  // Only Task::verify has one.
  Systems systems;                          // These have the model's types.
  int threads = 1;
  RunControl control;
  Stopwatch clock;  // It started before the first file was opened.
};

Inputs read_inputs(const CompressOptions& options);

// The original drives the dynamics, or the teacher where there is no original. For an original that
// gives no energy, the sampling has no field.
Sampling sampling_of(const CompressOptions& options, const Inputs& inputs);

// Tells one data set from another, and gives away nothing of either.
std::int64_t fingerprint(const Systems& systems);

}  // namespace dpsinter
