// A sweeper takes centres through one model on the device, in one of two ways.
//
// The careful way takes one type at a time, and asks the device after each chunk whether the edges
// had room and which terms no table holds. The hopeful way assumes that they had and that there are
// none. It takes all types together and never waits, and its Status says afterwards if it was
// right.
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
    std::vector<double>* descriptors = nullptr;  // Only the careful way fills them in.
  };

  Sweeper(GroupingDevice& device, const Model& model, const LoadOptions& options,
          const Frames& frames)
      : loaded(device, model, options),
        device_(device),
        frames_(frames),
        careful_(loaded, frames) {}

  void run_carefully(const Task& task);
  // `status` is on the device. Unless it is still all zero afterwards, the outputs are wrong.
  void run_hopefully(const Task& task, Status* status);

  LoadedModel<T> loaded;
  // Whether the last careful sweep showed the hopeful way to be worth trying.
  bool is_hopeful = false;

 private:
  GroupingDevice& device_;
  const Frames& frames_;
  ChunkPass<T> careful_;
  std::map<std::size_t, ChunkPass<T>> of_type_;
};

}  // namespace dpsinter::cuda
