// The centres of each element go through the same kernels, with other arguments. This device lets
// their work be written one element at a time, and starts each kernel once for all of them.
#pragma once

#include "engine/cuda/memory.h"

namespace dpsinter::cuda {

// Outside run_together() it passes every call on. It refers to the device that it is given.
class GroupingDevice final : public Device {
 public:
  explicit GroupingDevice(Device& device) : device_(device), arguments_(device) {}

  // Calls work(track) for each track. No track may use what another writes, or wait for the device.
  // Uploads are not put off, so they must go to memory that the work before them does not use.
  template <typename Work>
  void run_together(std::size_t tracks, Work work) {
    if (tracks == 1) return work(0);
    tracks_.assign(tracks, {});
    try {
      for (std::size_t track = 0; track < tracks; ++track) {
        recording_ = &tracks_[track];
        work(track);
      }
    } catch (...) {
      recording_ = nullptr;
      throw;
    }
    recording_ = nullptr;
    start_tracks();
  }

  void* allocate(std::size_t bytes) override { return device_.allocate(bytes); }
  void release(void* memory) noexcept override { device_.release(memory); }
  void zero(void* memory, std::size_t bytes) override;
  void upload(void* to, const void* from, std::size_t bytes) override {
    device_.upload(to, from, bytes);
  }
  void download(std::span<const Copy> copies) override { device_.download(copies); }
  void launch(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
              std::uint32_t count) override;
  void launch_group(std::uint32_t kernel, std::uint32_t blocks, const void* arguments,
                    const Extent* extents, std::uint32_t size) override {
    device_.launch_group(kernel, blocks, arguments, extents, size);
  }
  void multiply(const Product& product) override;
  void multiply_group(std::span<const Product> products, const void* const* matrices) override {
    device_.multiply_group(products, matrices);
  }

 private:
  static constexpr Index matrix_product = no_index;

  struct Call {
    Index kernel = matrix_product;
    Index blocks = 0;
    Index count = 0;
    std::vector<char> arguments;
    Product product{};
  };
  // These are calls of one kernel, from different tracks.
  struct Group {
    std::vector<const Call*> calls;
    std::size_t arguments = 0;  // These two are offsets into the bytes that go to the device.
    std::size_t extents = 0;
    Index blocks = 0;
  };

  std::vector<Group> group_calls() const;
  static void pack(Group& group, std::vector<char>& bytes);
  void start(const Group& group, const char* bytes);
  void start_tracks();

  Device& device_;
  Buffer arguments_;
  std::vector<std::vector<Call>> tracks_;
  std::vector<Call>* recording_ = nullptr;
};

}  // namespace dpsinter::cuda
