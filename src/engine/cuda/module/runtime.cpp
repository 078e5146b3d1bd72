// Device, on the CUDA runtime.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "engine/cuda/kernels/all.h"
#include "engine/cuda/module/blas.h"
#include "engine/cuda/module/kernels.h"

namespace dpsinter::cuda {
namespace {

void check(cudaError_t code, const std::string& task) {
  if (code == cudaSuccess) return;
  cudaGetLastError();
  throw Error("CUDA cannot " + task + ": " + cudaGetErrorString(code));
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::vector<Gpu> list_gpus() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw Error("there is no NVIDIA driver on this machine");
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaErrorInsufficientDriver) {
    throw Error("the NVIDIA driver is for CUDA " + version_text(driver) +
                ", and this build needs " + version_text(CUDART_VERSION));
  }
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

class RuntimeDevice final : public Device {
 public:
  explicit RuntimeDevice(int gpu) : gpu_(gpu) {
    const CheckedVisit visit(gpu_);
    cudaFuncAttributes unused{};
    check(cudaFuncGetAttributes(&unused, kernel_function(0)),
          "load the kernels, which need compute capability 8.0");
    blas_ = std::make_unique<Blas>();
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "make a stream");
    blas_->use(stream_);
  }
  RuntimeDevice(const RuntimeDevice&) = delete;
  RuntimeDevice& operator=(const RuntimeDevice&) = delete;
  ~RuntimeDevice() override {
    const Visit visit(gpu_);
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

  // It waits, since a GPU that shares the host's page tables may read `from` at any time.
  void upload(void* to, const void* from, std::size_t bytes) override {
    const CheckedVisit visit(gpu_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_), "copy to the GPU");
    check(cudaStreamSynchronize(stream_), "finish its work");
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    const CheckedVisit visit(gpu_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_), "copy from the GPU");
    check(cudaStreamSynchronize(stream_), "finish its work");
  }

  void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
              std::uint32_t count) override {
    const CheckedVisit visit(gpu_);
    void* both[] = {const_cast<void*>(arguments), &count};
    check(
        cudaLaunchKernel(kernel_function(kernel), dim3(blocks), dim3(block_size), both, 0, stream_),
        "start a kernel");
  }

  void multiply(const Product& product) override {
    const CheckedVisit visit(gpu_);
    blas_->multiply(product);
  }

 private:
  int gpu_;
  cudaStream_t stream_ = nullptr;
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
