// The one __global__ function. Only nvcc and the tests' emulation compile it.
#pragma once

#include "engine/cuda/kernels/all.h"

namespace dpsinter::cuda {

// With only four blocks asked for on each multiprocessor, the compiler has no reason to spill.
template <typename Kernel>
__global__ void __launch_bounds__(block_size, 4)
    run_kernel(const __grid_constant__ Kernel kernel, Index count) {
  constexpr Index warps = block_size / warp_size;
  if constexpr (ByWarp<Kernel>) {
    __shared__ typename Kernel::Shared shared[warps];
    const Index warp = threadIdx.x / warp_size;
    const Index index = blockIdx.x * warps + warp;
    if (index < count) kernel(index, {threadIdx.x % warp_size, shared[warp]});
  } else {
    const Index index = blockIdx.x * block_size + threadIdx.x;
    if (index < count) kernel(index);
  }
}

}  // namespace dpsinter::cuda
