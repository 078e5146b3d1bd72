#include "engine/cuda/sweeper.h"

namespace dpsinter::cuda {

template <typename T>
bool Sweeper<T>::run(const Task& task) {
  if (speculates_ && task.status != nullptr && task.descriptors == nullptr) {
    run_speculative(task);
    return true;
  }
  const bool may_speculate = task.is_first || speculates_;
  speculates_ = !run_checked(task) && may_speculate;
  if (!speculates_) of_type_.clear();
  return false;
}

template <typename T>
bool Sweeper<T>::run_checked(const Task& task) {
  bool has_lone_terms = false;
  for (Run rest : task.runs) {
    while (rest.count > 0) {
      rest.drop(checked_.gather(rest).count);
      has_lone_terms |= checked_.has_lone_terms();
      checked_.predict(task.parameters, frames_.outputs, task.shares);
      if (task.descriptors != nullptr) checked_.copy_descriptors(*task.descriptors);
    }
  }
  return has_lone_terms;
}

// Each round takes the same fraction of every type's centres, and about one chunk's memory in all.
template <typename T>
void Sweeper<T>::run_speculative(const Task& task) {
  checked_.free_memory();
  std::size_t bytes = 0;
  for (const Run& run : task.runs) bytes += run.count * checked_.bytes_per_row(run.type);
  std::size_t held = 0;
  for (const auto& entry : of_type_) held += entry.second.held_bytes();
  if (held > 2 * loaded.options.chunk_bytes) of_type_.clear();

  const std::size_t rounds = bytes / loaded.options.chunk_bytes + 1;
  std::vector<Run> parts;
  for (std::size_t round = 0; round < rounds; ++round) {
    parts.clear();
    for (const Run& run : task.runs) {
      const std::size_t first = run.count * round / rounds;
      const std::size_t end = run.count * (round + 1) / rounds;
      if (end > first) parts.push_back({run.type, run.first + first, end - first});
    }
    device_.run_together(parts.size(), [&](std::size_t track) {
      ChunkPass<T>& pass = of_type_.try_emplace(parts[track].type, loaded, frames_).first->second;
      pass.gather_speculatively(parts[track], checked_.most_edges(), task.status);
      pass.predict(task.parameters, frames_.outputs, task.shares);
    });
  }
}

template class Sweeper<float>;
template class Sweeper<double>;

}  // namespace dpsinter::cuda
