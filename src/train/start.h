// The five ways to start a run.
#pragma once

#include "train/checkpoint.h"
#include "train/hooks.h"
#include "train/refit.h"

namespace dpsinter::train {

struct Start {
  // `weights` is both --init-model and --init-frz-model.
  enum class Way { scratch, restart, weights, finetune };

  Way way = Way::scratch;
  std::string file;
  std::string part;            // This names the part of a guarded model to start from.
  std::string head;            // This names the head of a multi-task checkpoint.
  std::optional<Model> model;  // If set, it stands for the file's.
  bool use_pretrain_script = false;
  bool skip_neighbor_stat = false;
};

struct Data {
  DataSet training;
  std::optional<DataSet> validation;
};

// Reads the data. Where the input gives the length of the run in epochs, this sets its steps.
// Systems are held in memory as long as they fit in `room`, in bytes.
Data read_data(Settings& settings, std::size_t ranks, std::size_t room);

// The state before the first step. The data gets the model's types, and the labels of `labels`
// unless that is null. A restart keeps its own seed.
Checkpoint first_checkpoint(const Settings& settings, const Start& start, Data& data,
                            LabelSource* labels, std::uint64_t seed, int threads);

}  // namespace dpsinter::train
