// The CUDA module's interface, on the host. A process that has loaded this first gets it in place
// of the real one. It has two GPUs, less those that CUDA_VISIBLE_DEVICES leaves out.
#include <cstdlib>
#include <map>

#include "threads.h"
// After the words of CUDA that it needs.
#include "core/error.h"
#include "engine/cuda/device.h"
#include "engine/cuda/kernels/entry.h"

#ifdef DPSINTER_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace dpsinter::cuda {
namespace {

template <typename Kernel>
void run_on_host(Index blocks, const void* arguments, Index count, bool backwards) {
  const Kernel kernel = *static_cast<const Kernel*>(arguments);
  run_grid(blocks, ByWarp<Kernel>, backwards, [&] { run_kernel(kernel, count); });
}

template <typename... Kernels>
auto runner_in(KernelList<Kernels...> /*list*/, Index number) {
  static constexpr std::array runners = {run_on_host<Kernels>...};
  return runners.at(number);
}

template <typename Kernel>
void run_group_on_host(Index blocks, const void* arguments, const Extent* extents, Index size,
                       bool backwards) {
  run_grid(blocks, ByWarp<Kernel>, backwards,
           [&] { run_kernel_group(static_cast<const Kernel*>(arguments), extents, size); });
}

template <typename... Kernels>
auto group_runner_in(KernelList<Kernels...> /*list*/, Index number) {
  static constexpr std::array runners = {run_group_on_host<Kernels>...};
  return runners.at(number);
}

template <typename T>
void multiply_by_columns(const Product& p) {
  const auto* a = static_cast<const T*>(p.a);
  const auto* b = static_cast<const T*>(p.b);
  std::vector<T> left(p.m * p.k);
  for (int l = 0; l < p.k; ++l) {
    for (int i = 0; i < p.m; ++i)
      left[l * p.m + i] = p.transpose_a ? a[i * p.lda + l] : a[l * p.lda + i];
  }
  for (int j = 0; j < p.n; ++j) {
    T* out = static_cast<T*>(p.c) + j * p.ldc;
    if (!p.adds) std::fill_n(out, p.m, 0);
    for (int l = 0; l < p.k; ++l) {
      const T factor = p.transpose_b ? b[l * p.ldb + j] : b[j * p.ldb + l];
      const T* column = &left[l * p.m];
      for (int i = 0; i < p.m; ++i) out[i] += column[i] * factor;
    }
  }
}

class HostDevice : public Device {
 public:
  // New memory holds NaNs and wild indices.
  void* allocate(std::size_t bytes) override {
    char* memory = static_cast<char*>(std::memset(std::malloc(bytes), 0xFF, bytes));
    sizes_[memory] = bytes;
    guard(memory, bytes, true);
    return memory;
  }
  void release(void* memory) noexcept override {
    sizes_.erase(static_cast<char*>(memory));
    std::free(memory);
  }
  void zero(void* memory, std::size_t bytes) override {
    touch({{memory, bytes}}, [&] { std::memset(memory, 0, bytes); });
  }
  void upload(void* to, const void* from, std::size_t bytes) override {
    touch({{to, bytes}}, [&] { std::memcpy(to, from, bytes); });
  }
  void download(std::span<const Copy> copies) override {
    for (const Copy& copy : copies)
      touch({{copy.from, copy.bytes}}, [&] { std::memcpy(copy.to, copy.from, copy.bytes); });
  }

  void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
              std::uint32_t count) override {
    run_launch(blocks, [&](bool backwards) {
      runner_in(AllKernels(), kernel)(blocks, arguments, count, backwards);
    });
  }

  void launch_group(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                    const Extent* extents, std::uint32_t size) override {
    touch({{arguments, size * AllKernels::sizes.at(kernel)}, {extents, size * sizeof(Extent)}},
          [] {});
    run_launch(blocks, [&](bool backwards) {
      group_runner_in(AllKernels(), kernel)(blocks, arguments, extents, size, backwards);
    });
  }

  // As cuBLAS does, it takes the matrices from the array on the device.
  void multiply_group(std::span<const Product> products, const void* const* matrices) override {
    const std::size_t size = products.size();
    std::vector<void*> found(3 * size);
    download(std::array{Copy{found.data(), matrices, found.size() * sizeof(void*)}});
    for (std::size_t i = size; i-- > 0;) {
      Product product = products[i];
      product.a = found[i];
      product.b = found[size + i];
      product.c = found[2 * size + i];
      multiply(product);
    }
  }

  void multiply(const Product& p) override {
    const auto extent = [&](const void* at, int rows, int columns, int stride, bool transposed) {
      if (transposed) std::swap(rows, columns);
      if (rows < 1 || columns < 1 || stride < rows) throw Error("a matrix has a bad shape");
      return Range(at, std::size_t{p.wide ? 8U : 4U} * ((columns - 1) * stride + rows));
    };
    touch({extent(p.a, p.m, p.k, p.lda, p.transpose_a), extent(p.b, p.k, p.n, p.ldb, p.transpose_b),
           extent(p.c, p.m, p.n, p.ldc, false)},
          [&] { p.wide ? multiply_by_columns<double>(p) : multiply_by_columns<float>(p); });
  }

 private:
  using Range = std::pair<const void*, std::size_t>;

  void run_launch(Index blocks, const std::function<void(bool backwards)>& run) {
    if (blocks == 0) throw Error("a launch has no blocks");
    for (const auto& [memory, bytes] : sizes_) guard(memory, bytes, false);
    run(++launches_ % 3 == 0);
    for (const auto& [memory, bytes] : sizes_) guard(memory, bytes, true);
  }

  // Under the address sanitizer, the host may not read the device's memory.
  static void guard([[maybe_unused]] const char* memory, [[maybe_unused]] std::size_t bytes,
                    [[maybe_unused]] bool on) {
#ifdef DPSINTER_SANITIZE
    (on ? __asan_poison_memory_region : __asan_unpoison_memory_region)(memory, bytes);
#endif
  }

  void touch(std::initializer_list<Range> ranges, const std::function<void()>& work) const {
    std::vector<std::pair<const char*, std::size_t>> used;
    for (const auto& [at, bytes] : ranges) {
      const auto* first = static_cast<const char*>(at);
      auto owner = sizes_.upper_bound(first);
      if (owner == sizes_.begin() || first + bytes > (--owner)->first + owner->second)
        throw Error("a range of memory is not the device's");
      used.emplace_back(*owner);
    }
    for (const auto& [memory, bytes] : used) guard(memory, bytes, false);
    work();
    for (const auto& [memory, bytes] : used) guard(memory, bytes, true);
  }

  std::map<const char*, std::size_t> sizes_;
  std::size_t launches_ = 0;
};

// This is for timing the host's side of a step. From the first frame of thousands of atoms on, it
// computes nothing, and every result is zero. Its copies cost what those to pinned memory do.
class IdleDevice final : public HostDevice {
 public:
  void* allocate(std::size_t bytes) override {
    return idle_ ? std::malloc(bytes) : HostDevice::allocate(bytes);
  }
  void zero(void* memory, std::size_t bytes) override {
    if (!idle_) HostDevice::zero(memory, bytes);
  }
  void upload(void* to, const void* from, std::size_t bytes) override {
    if (idle_) {
      std::memcpy(to, from, bytes);
    } else {
      HostDevice::upload(to, from, bytes);
    }
  }
  void download(std::span<const Copy> copies) override {
    if (!idle_) return HostDevice::download(copies);
    for (const Copy& copy : copies) {
      zeros_.resize(std::max(zeros_.size(), copy.bytes));
      std::memcpy(copy.to, zeros_.data(), copy.bytes);
    }
  }
  void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
              std::uint32_t count) override {
    idle_ |= count > 1000 && (kernel == AllKernels::number<CountAtoms>() ||
                              kernel == AllKernels::number<ReadEdges>());
    if (!idle_) HostDevice::launch(kernel, blocks, arguments, count);
  }
  void launch_group(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                    const Extent* extents, std::uint32_t size) override {
    if (!idle_) HostDevice::launch_group(kernel, blocks, arguments, extents, size);
  }
  void multiply(const Product& product) override {
    if (!idle_) HostDevice::multiply(product);
  }
  void multiply_group(std::span<const Product> products, const void* const* matrices) override {
    if (!idle_) HostDevice::multiply_group(products, matrices);
  }

 private:
  bool idle_ = false;
  std::vector<char> zeros_;
};

std::unique_ptr<Device> open_device(int /*gpu*/) {
  if (std::getenv("DPSINTER_IDLE_GPU") != nullptr) return std::make_unique<IdleDevice>();
  return std::make_unique<HostDevice>();
}

std::vector<Gpu> emulated_gpus() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<Gpu> gpus;
  for (const char id : std::string(visible != nullptr ? visible : "0,1")) {
    if (id == '0' || id == '1') gpus.push_back({std::string("emulation ") + id, {id}});
  }
  if (gpus.empty()) throw Error("there is no emulated GPU");
  return gpus;
}

}  // namespace
}  // namespace dpsinter::cuda

const dpsinter::cuda::Module* dpsinter_cuda_module() {
  using namespace dpsinter::cuda;
  static const Module module{AllKernels::fingerprint(), emulated_gpus, open_device};
  return &module;
}
