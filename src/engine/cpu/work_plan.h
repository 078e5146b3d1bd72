// A work plan divides the centres of a frame into batches, and the batches into chunks.
#pragma once

#include <span>
#include <vector>

#include "engine/cpu/batch_pass.h"

namespace dpsinter::cpu {

// A thread takes the next chunk whenever it is free, which makes up for atoms or a core that are up
// to about twice as slow as the rest. The chunks get smaller towards the end, so that the threads
// finish together. Each chunk has its own force sums, and the plan depends only on the centres and
// the thread count. So the result has the same bits whichever thread took which chunk.
class WorkPlan {
 public:
  using Batch = std::span<const Centre>;

  // A batch has at most `most_rows` centres, which have one type and lie close together.
  void make(const NeighborSearch& search, std::span<const std::uint32_t> centres,
            std::size_t most_rows, int threads);

  std::size_t chunks() const { return chunk_starts_.size() - 1; }
  std::span<const Batch> chunk(std::size_t index) const {
    return std::span(batches_).subspan(chunk_starts_[index],
                                       chunk_starts_[index + 1] - chunk_starts_[index]);
  }

 private:
  void make_batches(const NeighborSearch& search, std::span<const std::uint32_t> centres,
                    std::size_t most_rows, std::size_t threads);
  bool is_scattered(const NeighborSearch& search) const;
  void make_chunks(std::size_t threads, bool one_round);

  std::vector<std::vector<Centre>> of_type_;
  std::vector<Batch> batches_;
  std::vector<std::size_t> chunk_starts_;
};

}  // namespace dpsinter::cpu
