// CUDA's blocks, warps and shuffles on one host thread, for the kernels' own source.
#pragma once

#include <cstring>
#include <functional>

#include "engine/cuda/kernels/warp.h"

#define __global__
#define __grid_constant__
#define __launch_bounds__(threads, blocks)
#define __shared__ static thread_local

namespace dpsinter::cuda {

struct Coordinate {
  Index x;
};
extern thread_local Coordinate blockIdx, threadIdx;

// Calls `thread` for each thread of each block. With `by_warp`, each lane of a warp runs until it
// must meet the others. With `backwards` all of them go in the other order, which a kernel with a
// race would notice.
void run_grid(Index blocks, bool by_warp, bool backwards, const std::function<void()>& thread);

enum class Meeting { none, shuffle, ballot, barrier };

// Waits for the whole warp, and returns what each lane brought. Ends the program if a lane has left
// or is at another kind of meeting.
const Counter* meet(Meeting kind, unsigned lanes, Counter value);

template <typename T>
T __shfl_sync(unsigned lanes, T value, int source) {
  Counter bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  std::memcpy(&value, &meet(Meeting::shuffle, lanes, bits)[source % warp_size], sizeof(T));
  return value;
}

template <typename T>
T atomicAdd(T* at, T value) {
  const T old = *at;
  *at = old + value;
  return old;
}

}  // namespace dpsinter::cuda
