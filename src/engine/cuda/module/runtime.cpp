// Device, on the CUDA runtime.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstring>
#include <utility>

#include "engine/cuda/kernels/all.h"
#include "engine/cuda/module/blas.h"
#include "engine/cuda/module/kernels.h"
#include "engine/cuda/module/obstacle.h"

namespace dpsinter::cuda {
namespace {

void check(cudaError_t code, const std::string& task) {
  if (code == cudaSuccess) return;
  cudaGetLastError();
  throw Error("CUDA cannot " + task + ": " + cudaGetErrorString(code));
}

std::vector<Gpu> list_gpus() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw Error("there is no NVIDIA driver on this machine");
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaErrorInsufficientDriver) throw Error(old_driver_message(driver, CUDART_VERSION));
  if (code == cudaErrorNoDevice || (code == cudaSuccess && count == 0))
    throw Error("there is no GPU on this machine, or CUDA_VISIBLE_DEVICES hides it");
  check(code, "list the GPUs");
  std::vector<Gpu> gpus;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp about{};
    check(cudaGetDeviceProperties(&about, index), "describe a GPU");
    gpus.push_back({about.name, {about.uuid.bytes, sizeof(about.uuid.bytes)}});
  }
  return gpus;
}

// Makes a GPU the thread's current one, and afterwards gives the host program its own back. That
// goes through the driver, since cudaSetDevice would take memory on a GPU that nothing uses.
class Visit {
 public:
  explicit Visit(int gpu) noexcept {
    static const auto get = in_driver<int(void**)>("cuCtxGetCurrent");
    if (get == nullptr || get(&before_) != 0) before_ = nullptr;
    status = cudaSetDevice(gpu);
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    static const auto set = in_driver<int(void*)>("cuCtxSetCurrent");
    if (set != nullptr && before_ != nullptr) set(before_);
  }

  cudaError_t status;

 private:
  template <typename Function>
  static Function* in_driver(const char* name) {
    void* driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    return driver == nullptr ? nullptr : reinterpret_cast<Function*>(::dlsym(driver, name));
  }

  void* before_ = nullptr;
};

struct CheckedVisit : Visit {
  explicit CheckedVisit(int gpu) : Visit(gpu) { check(status, "use the GPU"); }
};

void require_kernels(int gpu) {
  cudaFuncAttributes unused{};
  const cudaError_t code = cudaFuncGetAttributes(&unused, kernel_function(0));
  if (code == cudaSuccess) return;
  cudaGetLastError();
  cudaDeviceProp about{};
  check(cudaGetDeviceProperties(&about, gpu), "describe a GPU");
  int driver = 0;
  cudaDriverGetVersion(&driver);
  throw Error(unloadable_message(10 * about.major + about.minor, driver, CUDART_VERSION,
                                 cudaGetErrorString(code)));
}

// Copies go through pinned memory, so that the GPU makes them while the host goes on. Room that is
// handed out stays in use until the next wait.
class Staging {
 public:
  Staging() = default;
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() { cudaFreeHost(memory_); }

  char* room(std::size_t bytes, cudaStream_t stream) {
    if (used_ + bytes > size_) {
      const std::size_t wanted = std::max(bytes, std::min(2 * (used_ + bytes), ample_bytes));
      wait(stream);
      if (wanted > size_) grow(wanted);
    }
    return memory_ + std::exchange(used_, used_ + bytes);
  }

  void wait(cudaStream_t stream) {
    check(cudaStreamSynchronize(stream), "finish its work");
    used_ = 0;
  }

 private:
  // This holds a step of several million atoms. Beyond it a further wait costs nothing.
  static constexpr std::size_t ample_bytes = std::size_t{256} << 20;

  void grow(std::size_t bytes) {
    size_ = 0;
    cudaFreeHost(std::exchange(memory_, nullptr));
    void* memory = nullptr;
    check(cudaMallocHost(&memory, bytes), "pin the host's memory");
    memory_ = static_cast<char*>(memory);
    size_ = bytes;
  }

  char* memory_ = nullptr;
  std::size_t size_ = 0;
  std::size_t used_ = 0;
};

class RuntimeDevice final : public Device {
 public:
  explicit RuntimeDevice(int gpu) : gpu_(gpu) {
    const CheckedVisit visit(gpu_);
    require_kernels(gpu_);
    staging_ = std::make_unique<Staging>();
    blas_ = std::make_unique<Blas>();
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "make a stream");
    blas_->use(stream_);
  }
  RuntimeDevice(const RuntimeDevice&) = delete;
  RuntimeDevice& operator=(const RuntimeDevice&) = delete;
  ~RuntimeDevice() override {
    const Visit visit(gpu_);
    cudaStreamSynchronize(stream_);
    staging_.reset();
    blas_.reset();
    cudaStreamDestroy(stream_);
  }

  void* allocate(std::size_t bytes) override {
    const CheckedVisit visit(gpu_);
    void* memory = nullptr;
    const cudaError_t code = cudaMalloc(&memory, bytes);
    if (code == cudaErrorMemoryAllocation) {
      std::size_t free = 0;
      std::size_t total = 0;
      cudaGetLastError();
      cudaMemGetInfo(&free, &total);
      throw Error("the GPU is out of memory: " + std::to_string((bytes >> 20) + 1) +
                  " MiB more are needed, and " + std::to_string(free >> 20) + " of " +
                  std::to_string(total >> 20) + " MiB are free");
    }
    check(code, "allocate memory");
    return memory;
  }

  void release(void* memory) noexcept override {
    const Visit visit(gpu_);
    cudaStreamSynchronize(stream_);
    cudaFree(memory);
  }

  void zero(void* memory, std::size_t bytes) override {
    const CheckedVisit visit(gpu_);
    check(cudaMemsetAsync(memory, 0, bytes, stream_), "clear memory");
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    const CheckedVisit visit(gpu_);
    const void* staged = std::memcpy(staging_->room(bytes, stream_), from, bytes);
    check(cudaMemcpyAsync(to, staged, bytes, cudaMemcpyHostToDevice, stream_), "copy to the GPU");
  }

  void download(std::span<const Copy> copies) override {
    const CheckedVisit visit(gpu_);
    std::size_t total = 0;
    for (const Copy& copy : copies) total += copy.bytes;
    char* const staged = staging_->room(total, stream_);
    char* at = staged;
    for (const Copy& copy : copies) {
      check(cudaMemcpyAsync(at, copy.from, copy.bytes, cudaMemcpyDeviceToHost, stream_),
            "copy from the GPU");
      at += copy.bytes;
    }
    staging_->wait(stream_);
    at = staged;
    for (const Copy& copy : copies)
      std::memcpy(copy.to, std::exchange(at, at + copy.bytes), copy.bytes);
  }

  void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
              std::uint32_t count) override {
    const CheckedVisit visit(gpu_);
    void* both[] = {const_cast<void*>(arguments), &count};
    check(
        cudaLaunchKernel(kernel_function(kernel), dim3(blocks), dim3(block_size), both, 0, stream_),
        "start a kernel");
  }

  void launch_group(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                    const Extent* extents, std::uint32_t size) override {
    const CheckedVisit visit(gpu_);
    void* all[] = {&arguments, &extents, &size};
    check(cudaLaunchKernel(group_function(kernel), dim3(blocks), dim3(block_size), all, 0, stream_),
          "start a kernel");
  }

  void multiply_group(std::span<const Product> products, const void* const* matrices) override {
    const CheckedVisit visit(gpu_);
    blas_->multiply_group(products, matrices);
  }

  void multiply(const Product& product) override {
    const CheckedVisit visit(gpu_);
    blas_->multiply(product);
  }

 private:
  int gpu_;
  cudaStream_t stream_ = nullptr;
  std::unique_ptr<Staging> staging_;
  std::unique_ptr<Blas> blas_;
};

}  // namespace
}  // namespace dpsinter::cuda

const dpsinter::cuda::Module* dpsinter_cuda_module() {
  using namespace dpsinter::cuda;
  static const Module module{
      AllKernels::fingerprint(), list_gpus,
      [](int gpu) -> std::unique_ptr<Device> { return std::make_unique<RuntimeDevice>(gpu); }};
  return &module;
}
