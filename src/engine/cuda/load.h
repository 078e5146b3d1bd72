// Finding the CUDA module and its GPUs.
#pragma once

#include "engine/cuda/device.h"

namespace dpsinter::cuda {

// Fails, with the cause, if the module, the driver or a GPU is missing.
std::vector<Gpu> visible_gpus();
std::unique_ptr<Device> open_gpu(int gpu);

// This is the process's rank on its node, if a known launcher such as mpirun tells it, or else
// zero.
std::size_t launchers_rank_on_node();

}  // namespace dpsinter::cuda
