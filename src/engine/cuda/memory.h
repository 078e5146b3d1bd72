// Device memory, kernels and matrix products, with types.
#pragma once

#include <deque>
#include <span>
#include <utility>

#include "core/error.h"
#include "engine/cuda/device.h"
#include "engine/cuda/kernels/all.h"

namespace dpsinter::cuda {

template <typename Kernel>
void launch(Device& device, Index count, const Kernel& kernel) {
  constexpr Index per_block = ByWarp<Kernel> ? block_size / warp_size : block_size;
  if (count == 0) return;
  device.launch(AllKernels::number<Kernel>(), (count - 1) / per_block + 1, &kernel, count);
}

template <typename T>
void upload(Device& device, T* to, std::span<const std::type_identity_t<T>> from) {
  if (!from.empty()) device.upload(to, from.data(), from.size_bytes());
}

template <typename T>
std::vector<T> download(Device& device, const T* from, std::size_t count) {
  std::vector<T> values(count);
  if (count > 0) device.download(std::array{Copy{values.data(), from, count * sizeof(T)}});
  return values;
}

enum class Transposed { neither, left, right };

// out = left · right, or with `adds` that is added to it. Matrices by row are their transposes to
// BLAS, so the two swap.
template <typename T>
void multiply(Device& device, Matrix<T> left, Matrix<T> right, Matrix<T> out,
              Transposed transposed = Transposed::neither, bool adds = false) {
  const auto number = [](Index size) { return static_cast<int>(size); };
  device.multiply({sizeof(T) == 8, transposed == Transposed::right, transposed == Transposed::left,
                   number(out.columns), number(out.rows),
                   number(transposed == Transposed::left ? left.rows : left.columns), right.data,
                   number(right.stride), left.data, number(left.stride), adds, out.data,
                   number(out.stride)});
}

// One allocation, which only grows. The device must outlive it.
class Buffer {
 public:
  explicit Buffer(Device& device) : device_(&device) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  // What it held before may be lost.
  template <typename T>
  T* room(std::size_t count) {
    if (count * sizeof(T) > bytes_) {
      const std::size_t wanted = count * sizeof(T) + bytes_ / 8;
      release();
      memory_ = device_->allocate(wanted);
      bytes_ = wanted;
    }
    return static_cast<T*>(memory_);
  }
  template <typename T>
  T* zeros(std::size_t count) {
    T* values = room<T>(count);
    if (count > 0) device_->zero(values, count * sizeof(T));
    return values;
  }
  template <typename T>
  T* copy_of(const std::vector<T>& from) {
    T* values = room<T>(from.size());
    upload(*device_, values, from);
    return values;
  }
  std::size_t bytes() const { return bytes_; }

 private:
  void release() {
    bytes_ = 0;
    if (memory_ != nullptr) device_->release(std::exchange(memory_, nullptr));
  }

  Device* device_;
  void* memory_ = nullptr;
  std::size_t bytes_ = 0;
};

// Buffers that are handed out in turn. Work that asks for them in the same order each time, as the
// steps of a simulation do, soon allocates nothing.
class Pool {
 public:
  explicit Pool(Device& own) : device(own) {}

  // Takes all back, and frees them if they hold more than `most_bytes`.
  void reset(std::size_t most_bytes = ~std::size_t{0}) {
    if (bytes() > most_bytes) buffers_.clear();
    used_ = 0;
  }
  std::size_t bytes() const {
    std::size_t sum = 0;
    for (const Buffer& buffer : buffers_) sum += buffer.bytes();
    return sum;
  }
  Buffer& next() {
    if (used_ == buffers_.size()) buffers_.emplace_back(device);
    return buffers_[used_++];
  }

  template <typename T>
  Matrix<T> matrix(std::size_t rows, std::size_t columns) {
    if (rows * columns >= std::size_t{1} << 31)
      fail("one atom needs a matrix of {} by {}, which is too large for the GPU", rows, columns);
    const auto width = static_cast<Index>(columns);
    return {next().room<T>(rows * columns), static_cast<Index>(rows), width, width};
  }
  template <typename T>
  Matrix<T> zeros(std::size_t rows, std::size_t columns) {
    const Matrix<T> made = matrix<T>(rows, columns);
    device.zero(made.data, made.size() * sizeof(T));
    return made;
  }

  Device& device;

 private:
  std::deque<Buffer> buffers_;
  std::size_t used_ = 0;
};

}  // namespace dpsinter::cuda
