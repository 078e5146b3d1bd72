// All that a run needs to go on exactly, and the files that hold it. docs/formats.md has the
// format.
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
  // The arrays that the refit of the bias at the end changed, as they were. A restart takes these.
  std::map<std::string, Array> before_refit;
  std::map<std::string, Array> callbacks;  // Their state.

  bool operator==(const Checkpoint&) const = default;
};

std::string encode_checkpoint(const Checkpoint& checkpoint);
Checkpoint decode_checkpoint(std::string_view bytes);
// Errors name the file.
Checkpoint read_checkpoint(const std::filesystem::path& path);

// Whose file names to use. The contents are always ours.
enum class Naming { dpsinter, tensorflow, pytorch };

// Fails if a checkpoint of a step from `first` on could replace anything but one of ours, or the
// file `source` under its step's name.
void require_free_names(const std::filesystem::path& prefix, Naming naming, std::size_t first,
                        const std::filesystem::path& source);
// Whether a run has saved under this prefix.
bool has_checkpoint(const std::filesystem::path& prefix, Naming naming);

// Writes PREFIX-STEP, makes PREFIX and the file `checkpoint` beside it lead to that, and then
// removes all but the run's newest `kept`, unless that is 0.
void save_checkpoint(Checkpoint& checkpoint, const std::filesystem::path& prefix, Naming naming,
                     std::size_t kept);

}  // namespace dpsinter::train
