// The files of a training run: their names, the lock that keeps a second run away from them, and
// what becomes of the files of an earlier run.
#pragma once

#include <list>

#include "core/shared_files.h"
#include "train/trainer.h"

namespace dpsinter::train {

// Where a file may be after later runs in its folder: in its place, or in any earlier_run.N there.
std::vector<std::filesystem::path> places_after_later_runs(const std::filesystem::path& file);

// Only the first rank has one. It refers to the job.
class RunFolder {
 public:
  // Fails if another run is using the folder, or if an output would replace a file of another kind.
  explicit RunFolder(const Job& job);

  // Makes room for a run that starts at `step`. The files of an earlier run that it would replace
  // go to a new folder, earlier_run.N.
  void make_room(std::size_t step) const;

  // Writes PREFIX-STEP, makes PREFIX and the file `checkpoint` beside it lead to that, and then
  // removes the run's checkpoints beyond max_ckpt_keep.
  // There is a state for each task.
  void save(std::span<Checkpoint* const> states) const;
  // Does the same for the averaged weights, under a prefix with `_ema`, which `checkpoint` never
  // leads to.
  void save_average(std::span<Checkpoint* const> states) const;

 private:
  using Paths = std::vector<std::filesystem::path>;

  void lock(const std::filesystem::path& file, const std::filesystem::path& guarded);
  void require_free_names(const std::filesystem::path& prefix, std::size_t step) const;
  // Returns the path of the main file.
  std::filesystem::path write(const std::filesystem::path& prefix,
                              std::span<Checkpoint* const> states) const;
  void remove(const std::filesystem::path& prefix, std::size_t step) const;
  Paths files_of_earlier_run() const;
  Paths files_in_the_way_of_restart(std::size_t step) const;

  const Job& job_;
  std::filesystem::path prefix_;
  std::filesystem::path average_prefix_;
  std::filesystem::path folder_;
  std::list<FileLock> locks_;
};

}  // namespace dpsinter::train
