// How many threads to use, and a parallel loop that lets exceptions out.
#pragma once

#include <cstddef>
#include <functional>

namespace dpsinter {

inline constexpr int max_threads = 1024;

// OMP_NUM_THREADS, then DP_INTRA_OP_PARALLELISM_THREADS or its TF_ alias, then `fallback` if it is
// positive, then the number of CPUs that this process may use.
int default_thread_count(int fallback = 0);

// Calls `body` once for each index below `count`. If calls throw, the exception of the lowest index
// is rethrown after all have ended.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& body);

// This is parallel_for() with each thread taking the next index whenever it is free. It calls
// body(index, thread), where `thread` is below `threads`.
void parallel_take(std::size_t count, int threads,
                   const std::function<void(std::size_t, std::size_t)>& body);

}  // namespace dpsinter
