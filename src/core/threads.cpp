#include "core/threads.h"

#include <execinfo.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <mutex>

#include "core/error.h"
#include "core/text.h"

namespace dpsinter {

namespace {

// GNU OpenMP's threads do not survive fork(), and a child that waits for them waits for ever. So
// they are ended before each fork, and both sides make new ones. LLVM's OpenMP sees to this itself.
#ifndef KMP_VERSION_MAJOR
[[maybe_unused]] const int ends_threads_before_fork = [] {
  // The first thread to end has glibc load its unwinder, under the dynamic loader's lock. A library
  // that forks while it is being loaded, as MindSpore does, holds that lock and would wait for the
  // thread for ever. Taking a backtrace loads the unwinder beforehand.
  void* address = nullptr;
  ::backtrace(&address, 1);
  return ::pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}();
#endif

// This runs the calls of a parallel loop, and keeps the exception of the lowest index.
class FirstFailure {
 public:
  template <typename Call>
  void guard(std::size_t index, Call call) {
    try {
      call();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (failure_ && index_ < index) return;
      index_ = index;
      failure_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::size_t index_ = 0;
};

}  // namespace

int default_thread_count(int fallback) {
  for (const char* name :
       {"OMP_NUM_THREADS", "DP_INTRA_OP_PARALLELISM_THREADS", "TF_INTRA_OP_PARALLELISM_THREADS"}) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    // OpenMP allows a list, with one count for each level of nesting.
    const std::string_view text = trim(std::string_view(value).substr(0, std::strcspn(value, ",")));
    if (text.empty()) continue;
    const auto count = to_integer(text);
    if (!count || *count < 0 || *count > max_threads) {
      fail("{} is {}, which is not a thread count from 1 to {}", name, quote(value), max_threads);
    }
    if (*count > 0) return static_cast<int>(*count);  // To DeePMD-kit, zero means "choose".
  }
  return fallback > 0 ? fallback : std::clamp(omp_get_num_procs(), 1, max_threads);
}

void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& body) {
  if (threads <= 1 || count <= 1) {
    for (std::size_t index = 0; index < count; ++index) body(index);
    return;
  }
  FirstFailure failure;
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (std::size_t index = 0; index < count; ++index) failure.guard(index, [&] { body(index); });
  failure.rethrow();
}

void parallel_take(std::size_t count, int threads,
                   const std::function<void(std::size_t, std::size_t)>& body) {
  FirstFailure failure;
  std::atomic<std::size_t> next = 0;
  parallel_for(threads, threads, [&](std::size_t thread) {
    for (std::size_t index = next++; index < count; index = next++)
      failure.guard(index, [&] { body(index, thread); });
  });
  failure.rethrow();
}

}  // namespace dpsinter
