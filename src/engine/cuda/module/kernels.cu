#include "engine/cuda/module/kernels.h"

#include "engine/cuda/kernels/entry.h"

namespace dpsinter::cuda {
namespace {

template <typename... Kernels>
const void* function_in(KernelList<Kernels...> /*list*/, Index number) {
  static const void* const functions[] = {reinterpret_cast<const void*>(&run_kernel<Kernels>)...};
  return functions[number];
}

}  // namespace

const void* kernel_function(std::uint32_t number) { return function_in(AllKernels(), number); }

}  // namespace dpsinter::cuda
