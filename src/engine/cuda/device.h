// What the library asks of the CUDA module, which is loaded only on demand. The module holds the
// kernels and passes calls on to the runtime and cuBLAS. All that has logic is on this side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace dpsinter::cuda {

struct Extent;

struct Gpu {
  std::string name;
  std::string id;  // The same in every process that sees it.
};

// The arguments of BLAS's gemm, with its matrices by column, and α = 1.
struct Product {
  bool wide;  // Of float64.
  bool transpose_a, transpose_b;
  int m, n, k;
  const void* a;
  int lda;
  const void* b;
  int ldb;
  bool adds;  // β
  void* c;
  int ldc;
};

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
};

// One stream of work on one GPU, for one thread at a time. Only download() waits. Failures throw
// Error.
class Device {
 public:
  virtual ~Device() = default;

  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  virtual void zero(void* memory, std::size_t bytes) = 0;
  // `from` may change as soon as it returns.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(std::span<const Copy> copies) = 0;
  // By its number in AllKernels.
  virtual void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                      std::uint32_t count) = 0;
  // This is one launch for several sets of arguments. Both arrays are on the device.
  virtual void launch_group(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                            const Extent* extents, std::uint32_t size) = 0;
  virtual void multiply(const Product& product) = 0;
  // The products have one precision. `matrices`, on the device, holds every a, every b and every c.
  virtual void multiply_group(std::span<const Product> products, const void* const* matrices) = 0;
};

struct Module {
  unsigned long long fingerprint;  // That of AllKernels.
  // Those that CUDA_VISIBLE_DEVICES leaves. Fails, with the cause, if there is none.
  std::vector<Gpu> (*gpus)();
  std::unique_ptr<Device> (*open)(int gpu);
};

}  // namespace dpsinter::cuda

extern "C" const dpsinter::cuda::Module* dpsinter_cuda_module();
