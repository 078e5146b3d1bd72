#include "model/slots.h"

#include "model/pair_function.h"

namespace dpsinter {
namespace {

std::vector<double> inert_share(const Block& block, std::size_t centre, std::size_t type,
                                const EnvironmentRow& row) {
  const double weight = block.damping == Damping::none ? 1 : 0;
  const std::vector<double> embedded = embed(embedding_of(block, centre, type), row[0], weight);
  return std::visit([&](const auto& family) { return family.share(block, row, embedded); },
                    block.family);
}

}  // namespace

std::vector<double> empty_share(const Block& block, std::size_t centre, std::size_t neighbor) {
  const TypePair& pair = block.pair(centre, neighbor);
  if (!pair.embedding) return std::vector<double>(4 * block.channels);
  return inert_share(block, centre, block.pooled() ? block.ntypes : neighbor,
                     {-pair.mean / pair.scalar_std, 0, 0, 0});
}

std::vector<double> vacuum_sums(const Block& block, std::size_t centre) {
  std::vector<double> sums(4 * block.channels);
  for (std::size_t m = 0; m < block.channels && !block.background.empty(); ++m)
    sums[m] = block.background[centre * block.channels + m];
  for (std::size_t type = 0; type < block.sel.size(); ++type) {
    const std::vector<double> share = empty_share(block, centre, type);
    for (std::size_t m = 0; m < block.channels; ++m)
      sums[m] += static_cast<double>(block.sel[type]) * share[m];
  }
  return sums;
}

std::vector<double> exclusion_change(const Block& block, std::size_t centre, std::size_t neighbor) {
  const TypePair& pair = block.pair(centre, neighbor);
  if (!pair.embedding || pair.exclusion == Exclusion::none || pair.exclusion == Exclusion::hidden)
    return {};
  const double fill = pair.exclusion == Exclusion::filled ? pair.mean : 0;
  std::vector<double> change = inert_share(block, centre, neighbor, {fill, fill, fill, fill});
  const std::vector<double> empty = empty_share(block, centre, neighbor);
  for (std::size_t i = 0; i < change.size(); ++i) change[i] -= empty[i];
  return change;
}

}  // namespace dpsinter
