// All that a run needs to go on exactly. docs/developers/dps.md has the format.
#pragma once

#include <map>

#include "model/model.h"
#include "train/data_set.h"

namespace dpsinter::train {

struct Checkpoint {
  Model model;
  std::size_t step = 0;
  std::size_t adam_steps = 0;  // Fewer, where the moments started later.
  std::uint64_t seed = 0;
  bool from_scratch = false;
  Position training;
  Position validation;
  std::vector<std::size_t> saved_steps;  // Of the run's checkpoints that are still kept.
  // Adam's, by the name of their array.
  std::map<std::string, Array> first_moments;
  std::map<std::string, Array> second_moments;
  // This is name_of_state(). An optimiser of another name starts afresh.
  std::string optimizer;
  std::map<std::string, Array> optimizer_state;
  // With `enable_ema`, these are the running averages of the trained arrays.
  std::map<std::string, Array> averages;
  // The arrays that the refit of the bias at the end changed, as they were. A restart takes these.
  std::map<std::string, Array> before_refit;
  std::map<std::string, Array> callbacks;  // Their state.
  std::string recipe;                      // Job::recipe.

  bool operator==(const Checkpoint&) const = default;
};

std::string encode_checkpoint(const Checkpoint& checkpoint);
Checkpoint decode_checkpoint(std::string_view bytes);
// Errors name the file. `head` chooses among the checkpoints of a multi-task run.
Checkpoint read_checkpoint(const std::filesystem::path& path, std::string_view head = {});

}  // namespace dpsinter::train
