// A sweeper takes centres through one model, on all the engine's threads.
#pragma once

#include <deque>

#include "engine/cpu/engine_pass.h"
#include "engine/cpu/work_plan.h"

namespace dpsinter::cpu {

template <typename T>
class Sweeper {
 public:
  // The sweeper refers to what the context refers to.
  Sweeper(const EncoderContext<T>& context, int threads) : threads_(threads), packed_(context) {}

  // The shares are those of a Sweep. `needed_sel` rises for each centre that overflows.
  void run(const Scene& scene, const Request& request, std::span<const Share> shares,
           std::span<std::size_t> needed_sel, Result& result);
  Profile profile() const;

 private:
  std::span<const std::uint32_t> centres_with(std::span<const Share> shares,
                                              const NeighborSearch& search);
  void merge_forces(std::size_t threads);

  int threads_;
  PackedModel<T> packed_;
  std::vector<std::uint32_t> chosen_;
  WorkPlan plan_;
  // There is a pass for each thread, and a set of force sums for each chunk.
  std::deque<EnginePass<T>> passes_;
  std::vector<ForceSums> forces_;
  double merge_seconds_ = 0;
};

}  // namespace dpsinter::cpu
