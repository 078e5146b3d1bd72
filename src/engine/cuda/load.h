// Finding the CUDA module and its GPUs.
#pragma once

#include "engine/cuda/device.h"

namespace dpsinter::cuda {

// Fails, with the cause, if the module, the driver or a GPU is missing.
std::vector<Gpu> visible_gpus();
std::unique_ptr<Device> open_gpu(int gpu);

// This process's rank on its node, as a launcher such as mpirun tells it, modulo `count`.
int gpu_of_process(std::size_t count);

}  // namespace dpsinter::cuda
