#include "engine/cpu/work_plan.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/cpu/kernels.h"

namespace dpsinter::cpu {
namespace {

// A batch of fewer centres than this reuses the net's weights too little to be worth a thread.
constexpr std::size_t least_rows = 12;

// Each round has one chunk for each thread, and this much of the work is done when it ends. More
// rounds would balance the threads better, but each chunk's force sums must be cleared and merged.
constexpr std::array round_ends = {0.55, 0.8, 0.92, 0.975, 1.0};

// Successive centres in spatial order are rarely more than this many cutoffs apart.
constexpr double near_cutoffs = 4;

std::size_t divide_up(std::size_t count, std::size_t divisor) {
  return (count + divisor - 1) / divisor;
}

}  // namespace

void WorkPlan::make(const NeighborSearch& search, std::span<const std::uint32_t> centres,
                    std::size_t most_rows, int threads) {
  make_batches(search, centres, most_rows, threads);
  make_chunks(threads, threads == 1 || is_scattered(search));
}

void WorkPlan::make_batches(const NeighborSearch& search, std::span<const std::uint32_t> centres,
                            std::size_t most_rows, std::size_t threads) {
  const std::vector<std::size_t>& types = search.types();
  if (!types.empty() && of_type_.size() <= types.back()) of_type_.resize(types.back() + 1);
  for (const std::size_t type : types) of_type_[type].clear();
  for (const std::uint32_t centre : centres) {
    const Site& site = search.sites()[centre];
    of_type_[site.type].push_back({0, centre, site.atom, static_cast<std::uint32_t>(site.type)});
  }

  // A small frame gets smaller batches, so that every thread has the same number of them.
  batches_.clear();
  for (const std::size_t type : types) {
    const Batch all = of_type_[type];
    if (all.empty()) continue;
    const std::size_t count = round_up(divide_up(all.size(), most_rows), threads);
    const std::size_t even = round_up(divide_up(all.size(), count), tile_centres);
    const std::size_t rows = std::min(std::max(even, least_rows), most_rows);
    for (std::size_t first = 0; first < all.size(); first += rows)
      batches_.push_back(all.subspan(first, std::min(rows, all.size() - first)));
  }
  // Sites that are close in order are close in space, so a chunk is then a region.
  if (types.size() > 1)
    std::ranges::sort(batches_, {}, [](const Batch& batch) { return batch.front().site; });
}

// A host may list its atoms in no spatial order. Every chunk's force sums then cover all the sites,
// so there should be as few chunks as possible. Each chunk is also a fair sample of the work.
bool WorkPlan::is_scattered(const NeighborSearch& search) const {
  const auto starts_apart = [&](const Batch& batch) {
    const Vec3& first = search.sites()[batch[0].site].position;
    const Vec3& second = search.sites()[batch[1 % batch.size()].site].position;
    return norm(add(first, second, -1)) > near_cutoffs * search.rcut();
  };
  return 2 * std::ranges::count_if(batches_, starts_apart) > std::ssize(batches_);
}

void WorkPlan::make_chunks(std::size_t threads, bool one_round) {
  chunk_starts_.assign(1, 0);
  const std::size_t total = batches_.size();
  for (const double end : round_ends) {
    const auto goal = static_cast<std::size_t>(std::ceil(end * static_cast<double>(total)));
    const std::size_t left = goal - std::min(goal, chunk_starts_.back());
    const std::size_t size = divide_up(one_round ? total : left, threads);
    for (std::size_t thread = 0; thread < threads; ++thread) {
      const std::size_t next = std::min(chunk_starts_.back() + size, total);
      if (next > chunk_starts_.back()) chunk_starts_.push_back(next);
    }
  }
}

}  // namespace dpsinter::cpu
