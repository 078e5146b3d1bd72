#include "engine/cpu/sweeper.h"

#include <algorithm>

#include "core/threads.h"

namespace dpsinter::cpu {

template <typename T>
std::span<const std::uint32_t> Sweeper<T>::centres_with(std::span<const Share> shares,
                                                        const NeighborSearch& search) {
  const Head& head = packed_.model.head();
  if (shares.empty() && head.is_energy()) return search.centres();
  chosen_.clear();
  for (const std::uint32_t centre : search.centres()) {
    const Site& site = search.sites()[centre];
    if (shares.empty() ? !head.skips(site.type) : shares[site.atom].energy > 0)
      chosen_.push_back(centre);
  }
  return chosen_;
}

template <typename T>
void Sweeper<T>::run(const Scene& scene, const Request& request, std::span<const Share> shares,
                     std::span<std::size_t> needed_sel, Result& result) {
  const NeighborSearch& search = *scene.search;
  packed_.prepare(search.types(), threads_);
  plan_.make(search, centres_with(shares, search), packed_.batch, threads_);
  if (plan_.chunks() == 0) return;
  const std::size_t threads = std::min<std::size_t>(threads_, plan_.chunks());
  while (passes_.size() < threads) passes_.emplace_back(packed_);
  if (forces_.size() < plan_.chunks()) forces_.resize(plan_.chunks());

  for (EnginePass<T>& pass : passes_) pass.begin(scene, request, shares, result);
  parallel_take(plan_.chunks(), static_cast<int>(threads),
                [&](std::size_t chunk, std::size_t thread) {
                  forces_[chunk].reset(search.sites().size(), !result.atomic_virial.empty());
                  for (const WorkPlan::Batch batch : plan_.chunk(chunk))
                    passes_[thread].compute(batch, forces_[chunk]);
                });

  const Stopwatch clock;
  merge_forces(threads);
  forces_[0].add_to(search.sites(), result);
  merge_seconds_ += clock.seconds();
  for (const EnginePass<T>& pass : passes_) {
    result.overflowed_atoms += pass.overflowed;
    for (std::size_t i = 0; i < needed_sel.size(); ++i)
      needed_sel[i] = std::max(needed_sel[i], pass.needed_sel[i]);
  }
}

// Adds the sums of every chunk to the first one's, in the order of the chunks.
template <typename T>
void Sweeper<T>::merge_forces(std::size_t threads) {
  const std::size_t pages = forces_[0].page_count();
  parallel_for(threads, static_cast<int>(threads), [&](std::size_t share) {
    for (std::size_t chunk = 1; chunk < plan_.chunks(); ++chunk)
      forces_[chunk].merge_into(forces_[0], pages * share / threads, pages * (share + 1) / threads);
  });
}

template <typename T>
Profile Sweeper<T>::profile() const {
  Profile total{.net_bytes = packed_.net_bytes()};
  for (const EnginePass<T>& pass : passes_) total += pass.profile;
  total[Stage::totals] += merge_seconds_;
  return total;
}

template class Sweeper<float>;
template class Sweeper<double>;

}  // namespace dpsinter::cpu
