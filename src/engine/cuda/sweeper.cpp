#include "engine/cuda/sweeper.h"

namespace dpsinter::cuda {

template <typename T>
void Sweeper<T>::run_carefully(const Task& task) {
  is_hopeful = false;
  bool has_lone_terms = false;
  for (Run rest : task.runs) {
    while (rest.count > 0) {
      rest.drop(careful_.gather(rest).count);
      has_lone_terms |= careful_.has_lone_terms();
      careful_.predict(task.parameters, frames_.outputs, task.shares);
      if (task.descriptors != nullptr) careful_.copy_descriptors(*task.descriptors);
    }
  }
  is_hopeful = !has_lone_terms;
  if (has_lone_terms) of_type_.clear();
}

// Each round takes the same fraction of every type's centres, and about one chunk's memory in all.
template <typename T>
void Sweeper<T>::run_hopefully(const Task& task, Status* status) {
  careful_.free_memory();
  std::size_t bytes = 0;
  for (const Run& run : task.runs) bytes += run.count * careful_.bytes_per_row(run.type);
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
      pass.gather_hopefully(parts[track], careful_.most_edges(), status);
      pass.predict(task.parameters, frames_.outputs, task.shares);
    });
  }
}

template class Sweeper<float>;
template class Sweeper<double>;

}  // namespace dpsinter::cuda
