// Device, on the CUDA runtime.
#include <cuda_runtime_api.h>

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

class RuntimeDevice final : public Device {
 public:
  explicit RuntimeDevice(int gpu) : gpu_(gpu) {
    select();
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
    cudaSetDevice(gpu_);
    blas_.reset();
    cudaStreamDestroy(stream_);
  }

  void* allocate(std::size_t bytes) override {
    select();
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
    cudaSetDevice(gpu_);
    cudaStreamSynchronize(stream_);
    cudaFree(memory);
  }

  void zero(void* memory, std::size_t bytes) override {
    select();
    check(cudaMemsetAsync(memory, 0, bytes, stream_), "clear memory");
  }

  // The library's memory is pageable, so the runtime has read it when this returns.
  void upload(void* to, const void* from, std::size_t bytes) override {
    select();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_), "copy to the GPU");
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    select();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_), "copy from the GPU");
    check(cudaStreamSynchronize(stream_), "finish its work");
  }

  void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
              std::uint32_t count) override {
    select();
    void* both[] = {const_cast<void*>(arguments), &count};
    check(
        cudaLaunchKernel(kernel_function(kernel), dim3(blocks), dim3(block_size), both, 0, stream_),
        "start a kernel");
  }

  void multiply(const Product& product) override {
    select();
    blas_->multiply(product);
  }

 private:
  // The current GPU belongs to the thread, which may be another in each call.
  void select() const { check(cudaSetDevice(gpu_), "use the GPU"); }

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
