#include "device.h"

#include <dlfcn.h>

#include <map>

namespace dpsinter::test {
namespace {

const bool chose_device = std::getenv("DPSINTER_TEST_ON_GPU") != nullptr ||
                          ::dlopen(DPSINTER_EMULATION, RTLD_NOW) != nullptr;

class WatchedDevice final : public cuda::Device {
 public:
  WatchedDevice(std::unique_ptr<cuda::Device> device, Watch& watch)
      : device_(std::move(device)), watch_(watch) {}

  void* allocate(std::size_t bytes) override {
    if (watch_.bytes + bytes > watch_.byte_limit) fail("the test's limit of memory is reached");
    void* memory = device_->allocate(bytes);
    watch_.bytes += sizes_[memory] = bytes;
    watch_.most_bytes = std::max(watch_.most_bytes, watch_.bytes);
    ++watch_.allocations;
    return memory;
  }
  void release(void* memory) noexcept override {
    watch_.bytes -= sizes_[memory];
    device_->release(memory);
  }
  void zero(void* memory, std::size_t bytes) override {
    ++watch_.launches;
    device_->zero(memory, bytes);
  }
  void upload(void* to, const void* from, std::size_t bytes) override {
    watch_.uploaded_bytes += bytes;
    device_->upload(to, from, bytes);
  }
  void download(std::span<const cuda::Copy> copies) override {
    ++watch_.waits;
    device_->download(copies);
  }
  void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
              std::uint32_t count) override {
    ++watch_.launches;
    device_->launch(kernel, blocks, arguments, count);
  }
  void launch_group(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                    const cuda::Extent* extents, std::uint32_t size) override {
    ++watch_.launches;
    device_->launch_group(kernel, blocks, arguments, extents, size);
  }
  void multiply(const cuda::Product& product) override {
    ++watch_.launches;
    device_->multiply(spoiled(product, watch_.bad_products));
  }
  void multiply_group(std::span<const cuda::Product> products,
                      const void* const* matrices) override {
    ++watch_.launches;
    std::vector<cuda::Product> own(products.begin(), products.end());
    for (cuda::Product& product : own) product = spoiled(product, watch_.bad_groups);
    device_->multiply_group(own, matrices);
  }

 private:
  static cuda::Product spoiled(cuda::Product product, std::size_t& count) {
    if (count > 0 && product.k > 1) {
      --product.k;
      --count;
    }
    return product;
  }

  std::unique_ptr<cuda::Device> device_;
  Watch& watch_;
  std::map<void*, std::size_t> sizes_;
};

}  // namespace

cuda::Placement watched_gpu(Watch& watch, std::size_t chunk_bytes) {
  EXPECT_TRUE(chose_device) << ::dlerror();
  cuda::Placement placement = cuda::place_on_gpu();
  placement.device = std::make_unique<WatchedDevice>(std::move(placement.device), watch);
  placement.chunk_bytes = chunk_bytes;
  return placement;
}

bool is_covered(const Model& model) {
  return std::ranges::all_of(model.blocks, [](const Block& block) {
    return !block.pooled() || std::get<SeAtten>(block.family).layers.empty();
  });
}

std::vector<ModelSpec> covered_families() {
  std::vector<ModelSpec> specs = every_family();
  std::erase_if(specs, [](const ModelSpec& spec) {
    return spec.attention_layers > 0 || std::holds_alternative<Dpa4c>(spec.family);
  });
  specs.push_back({.embedding = {5, 10},
                   .family = SeAtten{},
                   .types = TypeMode::strip,
                   .damping = Damping::cubic,
                   .protection = 0.1});
  specs.push_back({.embedding = {5, 10},
                   .fparam = 2,
                   .aparam = 3,
                   .subtract_vacuum = true,
                   .second_rcut = 2.9});
  return specs;
}

std::vector<std::filesystem::path> fixture_models() {
  std::vector<std::filesystem::path> files;
  for (const auto& [folder, name] :
       {std::pair("models", "model.pb"), std::pair("torch", "model.pt")}) {
    for (const std::filesystem::path& one : std::filesystem::directory_iterator(fixture(folder))) {
      if (exists(one / name) && exists(one / "reference")) files.push_back(one / name);
    }
  }
  std::ranges::sort(files);
  return files;
}

void expect_gpu_agrees(const Model& model, const std::vector<Frame>& frames, bool tables) {
  const auto shared = share(model);
  const auto reference = make_evaluator(shared, {.engine = Engine::reference});
  reference->silence_overflow_warning();
  const bool describes_all =
      !model.guard || std::ranges::all_of(model.guard->regions, &Guard::Region::known);
  const Request everything{.atomic_virial = true, .descriptor = describes_all};
  for (const DType precision : {DType::float64, DType::float32}) {
    const auto gpu = make_evaluator(
        shared, {.engine = Engine::cuda, .precision = precision, .threads = 1, .tables = tables});
    gpu->silence_overflow_warning();
    for (std::size_t index = 0; index < frames.size(); ++index) {
      const Result expected = reference->compute(frames[index], everything);
      const Result found = gpu->compute(frames[index], everything);
      EXPECT_TRUE(agree(expected, found, precision == DType::float32 ? 1e-4 : 1e-9))
          << "frame " << index << " in " << name_of(precision) << (tables ? "" : " without tables");
      EXPECT_EQ(found.overflowed_atoms, expected.overflowed_atoms) << "frame " << index;
      // Descriptors need a checked sweep, and without them the engine tries a speculative one.
      if (!tables || precision == DType::float32) continue;
      const Request no_descriptors{.atomic_virial = true};
      EXPECT_TRUE(agree(reference->compute(frames[index], no_descriptors),
                        gpu->compute(frames[index], no_descriptors), 1e-9))
          << "frame " << index << " with all types together";
    }
    EXPECT_EQ(gpu->take_overflow(), reference->take_overflow());
  }
}

}  // namespace dpsinter::test
