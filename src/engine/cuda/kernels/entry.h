// The two __global__ functions. Only nvcc and the tests' emulation compile them.
#pragma once

#include "engine/cuda/kernels/all.h"

namespace dpsinter::cuda {

template <typename Kernel>
DPSINTER_DEVICE void run_block(const Kernel& kernel, Index block, Index count) {
  constexpr Index warps = block_size / warp_size;
  if constexpr (ByWarp<Kernel>) {
    __shared__ typename Kernel::Shared shared[warps];
    const Index warp = threadIdx.x / warp_size;
    const Index index = block * warps + warp;
    if (index < count) kernel(index, {threadIdx.x % warp_size, shared[warp]});
  } else {
    const Index index = block * block_size + threadIdx.x;
    if (index < count) kernel(index);
  }
}

// With only four blocks asked for on each multiprocessor, the compiler has no reason to spill.
template <typename Kernel>
__global__ void __launch_bounds__(block_size, 4)
    run_kernel(const __grid_constant__ Kernel kernel, Index count) {
  run_block(kernel, blockIdx.x, count);
}

template <typename Kernel>
__global__ void __launch_bounds__(block_size, 4)
    run_kernel_group(const Kernel* __restrict__ kernels, const Extent* __restrict__ extents,
                     Index size) {
  Index own = 0;
  while (own + 1 < size && extents[own + 1].first_block <= blockIdx.x) ++own;
  run_block(kernels[own], blockIdx.x - extents[own].first_block, extents[own].count);
}

}  // namespace dpsinter::cuda
