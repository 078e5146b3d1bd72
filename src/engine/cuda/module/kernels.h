// The compiled kernels, for cudaLaunchKernel.
#pragma once

#include <cstdint>

namespace dpsinter::cuda {

// By its number in AllKernels.
const void* kernel_function(std::uint32_t number);

}  // namespace dpsinter::cuda
