// The compiled kernels, for cudaLaunchKernel.
#pragma once

#include <cstdint>

namespace dpsinter::cuda {

// These are run_kernel and run_kernel_group, by the kernel's number in AllKernels.
const void* kernel_function(std::uint32_t number);
const void* group_function(std::uint32_t number);

}  // namespace dpsinter::cuda
