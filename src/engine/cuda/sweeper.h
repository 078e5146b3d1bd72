// A sweeper takes centres through one model on the device, in one of two ways.
//
// A checked sweep takes one type at a time, and asks the device after each chunk whether the edges
// had room and which terms no table holds. A speculative sweep assumes that they had and that there
// are none. It takes all types together and never waits, and a Status shows afterwards if it held.
#pragma once

#include "engine/cuda/chunk_pass.h"
#include "engine/cuda/grouping_device.h"

namespace dpsinter::cuda {

// It refers to the device, the model and the frames.
template <typename T>
class Sweeper {
 public:
  struct Task {
    std::span<const Run> runs;
    const typename ChunkPass<T>::Parameters& parameters;
    typename ChunkPass<T>::Shares shares;
    std::vector<double>* descriptors = nullptr;
    // This is on the device, or null to forbid a speculative sweep. Unless it is still all zero
    // afterwards, the outputs are wrong.
    Status* status = nullptr;
    // Whether this is the step's first sweep of this model, which has all centres of any later one.
    bool is_first = true;
  };

  Sweeper(GroupingDevice& device, const Model& model, const LoadOptions& options,
          const Frames& frames)
      : loaded(device, model, options),
        device_(device),
        frames_(frames),
        checked_(loaded, frames) {}

  // Returns whether the sweep was speculative.
  bool run(const Task& task);

  LoadedModel<T> loaded;

 private:
  // Returns whether there were terms that no table holds.
  bool run_checked(const Task& task);
  void run_speculative(const Task& task);

  bool speculates_ = false;
  GroupingDevice& device_;
  const Frames& frames_;
  ChunkPass<T> checked_;
  std::map<std::size_t, ChunkPass<T>> of_type_;
};

}  // namespace dpsinter::cuda
