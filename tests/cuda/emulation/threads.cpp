#include "threads.h"

#include <array>
#include <bit>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace dpsinter::cuda {

thread_local Coordinate blockIdx, threadIdx;

namespace {

using boost::context::fiber;

[[noreturn]] void refuse(const char* cause) {
  std::fprintf(stderr, "emulated block %u, thread %u: %s\n", blockIdx.x, threadIdx.x, cause);
  std::abort();
}

// The lanes are fibers that last, and run one kernel after another.
class Lanes {
 public:
  Lanes() {
    for (fiber& lane : lanes_) {
      lane = fiber([this](fiber&& scheduler) -> fiber {
        scheduler_ = std::move(scheduler);
        while (true) {
          (*thread_)();
          pause(Meeting::none);
        }
      });
    }
  }

  void run(Index first_thread, bool backwards, const std::function<void()>& thread) {
    thread_ = &thread;
    Meeting agreed = Meeting::none;
    do {
      for (Index turn = 0; turn < warp_size; ++turn) {
        const Index lane = backwards ? warp_size - 1 - turn : turn;
        threadIdx.x = first_thread + lane;
        lanes_[lane] = std::move(lanes_[lane]).resume();
        if (turn > 0 && reached_ != agreed) refuse("the lanes of a warp have gone apart");
        agreed = reached_;
      }
      shown_ = brought_;
    } while (agreed != Meeting::none);
    thread_ = nullptr;
  }

  const Counter* meet(Meeting kind, Counter value) {
    if (thread_ == nullptr) refuse("a kernel of single threads uses its warp");
    brought_[threadIdx.x % warp_size] = value;
    pause(kind);
    return shown_.data();
  }

 private:
  void pause(Meeting kind) {
    reached_ = kind;
    scheduler_ = std::move(scheduler_).resume();
  }

  std::array<fiber, warp_size> lanes_;
  fiber scheduler_;
  const std::function<void()>* thread_ = nullptr;
  Meeting reached_ = Meeting::none;
  std::array<Counter, warp_size> brought_{}, shown_{};
};

// Never destroyed, since that would unwind the fibers with an exception.
Lanes& own_lanes() {
  static thread_local auto* lanes = new Lanes;
  return *lanes;
}

}  // namespace

void run_grid(Index blocks, bool by_warp, bool backwards, const std::function<void()>& thread) {
  const Index stride = by_warp ? warp_size : 1;
  for (Index block = 0; block < blocks; ++block) {
    blockIdx.x = backwards ? blocks - 1 - block : block;
    for (Index turn = 0; turn < block_size; turn += stride) {
      threadIdx.x = backwards ? block_size - stride - turn : turn;
      by_warp ? own_lanes().run(threadIdx.x, backwards, thread) : thread();
    }
  }
}

const Counter* meet(Meeting kind, unsigned lanes, Counter value) {
  if (lanes != every_lane) refuse("only whole warps are emulated");
  return own_lanes().meet(kind, value);
}

unsigned __ballot_sync(unsigned lanes, int vote) {
  const Counter* votes = meet(Meeting::ballot, lanes, vote != 0 ? 1 : 0);
  Counter bits = 0;
  for (Index lane = 0; lane < warp_size; ++lane) bits |= votes[lane] << lane;
  return static_cast<unsigned>(bits);
}

void __syncwarp() { meet(Meeting::barrier, every_lane, 0); }
int __popc(unsigned bits) { return std::popcount(bits); }
int __ffs(int bits) { return bits == 0 ? 0 : std::countr_zero(static_cast<unsigned>(bits)) + 1; }
Counter atomicMax(Counter* at, Counter value) { return std::exchange(*at, std::max(*at, value)); }

}  // namespace dpsinter::cuda
