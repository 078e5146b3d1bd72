// A training run, from its settings to its last checkpoint.
#pragma once

#include "train/start.h"

namespace dpsinter::train {

// Whose names the files of a checkpoint have. The contents are always ours.
enum class Naming { dpsinter, tensorflow, pytorch };

struct Job {
  Settings settings;
  Start start;
  Naming naming = Naming::dpsinter;
  std::filesystem::path resolved_file;  // If not empty, the input with its defaults goes there.
  int threads = 0;                      // For each rank. Zero for the default.
  std::string instruction_set;
  bool on_gpu = false;
  // Data of up to this many bytes is held in memory, and the rest is read as it is needed.
  std::size_t data_memory = 64'000'000;

  std::string recipe;  // JSON that the checkpoints keep. Empty for a run with no recipe.
  std::filesystem::path export_file;  // The model that a callback writes at the end, if any.
  std::shared_ptr<const Loss> loss;   // Null for the one that the settings describe.
  std::vector<std::shared_ptr<Callback>> callbacks;
  // A teacher, or null for the data's own labels. A teacher also adds squeezed frames and dimers.
  std::shared_ptr<LabelSource> labels;
  // Changes the first model, on the first rank. The data is DataSet::excerpts(), with its types and
  // labels.
  std::function<Model(Model, const std::vector<System>& data, const System& squeezed)> prepare;
  // Asked before each step. If it says so on any rank, the run saves a checkpoint and ends.
  std::function<bool()> should_stop;
};

struct Outcome {
  Model model;
  std::size_t step;
  bool stopped;
};

// Every rank calls it with the same job. A failure on one is a failure on all.
Outcome train(const Job& job, Communicator& ranks);

}  // namespace dpsinter::train
