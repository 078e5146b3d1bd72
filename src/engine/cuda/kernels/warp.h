// What every kernel is built from. A kernel is a struct of arguments with one of two calls:
//
//   operator()(index)              once for each index, on one thread
//   operator()(index, Warp<Shared>) once for each index, on all 32 lanes of a warp
//
// The host compiles these headers too, to fill in the arguments, and never makes the calls.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define DPSINTER_DEVICE __device__ __forceinline__
#else
#define DPSINTER_DEVICE inline
#endif

namespace dpsinter::cuda {

using Index = std::uint32_t;
using Counter = unsigned long long;  // The wide type of CUDA's atomic functions.

inline constexpr Index warp_size = 32;
inline constexpr Index block_size = 128;
inline constexpr Index every_lane = ~Index{0};
inline constexpr Index no_index = ~Index{0};

#ifndef __CUDACC__
// CUDA's own, which only the tests define for the host.
template <typename T>
T __shfl_sync(unsigned lanes, T value, int source);
unsigned __ballot_sync(unsigned lanes, int vote);
void __syncwarp();
int __popc(unsigned bits);
int __ffs(int bits);
template <typename T>
T atomicAdd(T* at, T value);
Counter atomicMax(Counter* at, Counter value);
#endif

// This places one set of arguments among the blocks of a launch that serves several.
struct Extent {
  Index first_block;
  Index count;
};

struct Unshared {};

template <typename Shared>
struct Warp {
  Index lane;
  Shared& shared;
};

template <typename Kernel>
concept ByWarp = requires {
  typename Kernel::Shared;
};

// The sum over the warp, on every lane.
template <typename T>
DPSINTER_DEVICE T warp_sum(T value, Index lane) {
  for (Index apart = warp_size / 2; apart > 0; apart /= 2)
    value += __shfl_sync(every_lane, value, static_cast<int>(lane ^ apart));
  return value;
}

// Gives the lanes that `keep` the places from `count` on, in their order, and moves `count` on.
DPSINTER_DEVICE Index take_place(bool keep, Index lane, Index& count) {
  const Index kept = __ballot_sync(every_lane, keep);
  const Index place = count + __popc(kept & ((Index{1} << lane) - 1));
  count += __popc(kept);
  return place;
}

template <typename T>
struct Vector {
  T x, y, z;

  constexpr T operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr Vector operator+(Vector b) const { return {x + b.x, y + b.y, z + b.z}; }
  constexpr Vector operator-(Vector b) const { return {x - b.x, y - b.y, z - b.z}; }
  constexpr Vector operator*(T k) const { return {x * k, y * k, z * k}; }
  constexpr T dot(Vector b) const { return x * b.x + y * b.y + z * b.z; }
  template <typename U>
  constexpr Vector<U> as() const {
    return {static_cast<U>(x), static_cast<U>(y), static_cast<U>(z)};
  }
};

template <typename T>
DPSINTER_DEVICE void add_atomically(Vector<T>& sum, Vector<T> term) {
  atomicAdd(&sum.x, term.x);
  atomicAdd(&sum.y, term.y);
  atomicAdd(&sum.z, term.z);
}

// A function's value and its derivative.
template <typename T>
struct Sloped {
  T value, slope;
};

// Rows of device memory. It has fewer than 2³² elements.
template <typename T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;

  constexpr T& operator()(Index row, Index column) const { return data[row * stride + column]; }
  constexpr Index size() const { return rows * columns; }
  constexpr Matrix some_rows(Index first, Index count) const {
    return {data + first * stride, count, columns, stride};
  }
  constexpr Matrix some_columns(Index first, Index count) const {
    return {data + first, rows, count, stride};
  }
};

}  // namespace dpsinter::cuda
