#include "engine/cuda/module/kernels.h"

#include "engine/cuda/kernels/entry.h"

namespace dpsinter::cuda {
namespace {

template <typename... Kernels>
const void* function_in(KernelList<Kernels...> /*list*/, Index number, bool group) {
  static const void* const single[] = {reinterpret_cast<const void*>(&run_kernel<Kernels>)...};
  static const void* const groups[] = {
      reinterpret_cast<const void*>(&run_kernel_group<Kernels>)...};
  return (group ? groups : single)[number];
}

}  // namespace

const void* kernel_function(std::uint32_t number) {
  return function_in(AllKernels(), number, /*group=*/false);
}

const void* group_function(std::uint32_t number) {
  return function_in(AllKernels(), number, /*group=*/true);
}

}  // namespace dpsinter::cuda
