// The engine for NVIDIA GPUs.
#pragma once

#include "engine/cuda/device.h"
#include "engine/engines.h"

namespace dpsinter::cuda {

// One GPU, and how to use it.
struct Placement {
  std::unique_ptr<Device> device;
  std::string name;
  // About how much memory one chunk of atoms may take.
  std::size_t chunk_bytes = std::size_t{512} << 20;
};

// Takes the visible GPU whose number is the rank, modulo their count. By default a launcher such as
// mpirun tells the rank.
Placement place_on_gpu(std::optional<std::size_t> rank_on_node = {});

// Fails, naming it, on a descriptor that the kernels do not cover.
void require_covered(const Model& model);

// The model must be covered. Fails unless the GPU agrees with the CPU engine on a small frame.
std::unique_ptr<Evaluator> make_engine(const std::shared_ptr<const Model>& model,
                                       const EngineOptions& options, Placement placement);

}  // namespace dpsinter::cuda
