#include "engine/overflow.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace dpsinter {
namespace {

// Such as "[46, 92]", or "[46, 92] + [120]" for a hybrid.
std::string describe_sel(std::span<const std::size_t> sel, const Model& model) {
  std::vector<std::string> lists;
  for (const Block& block : model.blocks) {
    lists.push_back(fmt::format("[{}]", fmt::join(sel.first(block.sel.size()), ", ")));
    sel = sel.subspan(block.sel.size());
  }
  return fmt::format("{}", fmt::join(lists, " + "));
}

}  // namespace

std::vector<std::size_t> flat_sel(const Model& model) {
  std::vector<std::size_t> sel;
  for (const Block& block : model.blocks) sel.insert(sel.end(), block.sel.begin(), block.sel.end());
  return sel;
}

void make_room(const Model& model, std::span<const Neighbor> neighbors,
               std::span<std::size_t> needed_sel) {
  std::vector<std::size_t> counts;
  for (const Block& block : model.blocks) {
    const double range2 = block.range() * block.range();
    const bool pooled = block.pooled();
    counts.assign(block.sel.size(), 0);
    for (const Neighbor& neighbor : neighbors) {
      if (neighbor.r2 < range2) ++counts[pooled ? 0 : neighbor.type];
    }
    for (std::size_t i = 0; i < counts.size(); ++i)
      needed_sel[i] = std::max(needed_sel[i], counts[i]);
    needed_sel = needed_sel.subspan(counts.size());
  }
}

std::string describe_overflow(const Overflow& overflow, const Model& model) {
  return fmt::format(
      "in all, {} of {} atoms, in {} of {} frames, had more neighbours than the model's sel of {}; "
      "a model with sel {} would hold them all",
      overflow.overflowed_atoms, overflow.atoms, overflow.overflowed_frames, overflow.frames,
      describe_sel(flat_sel(model), model), describe_sel(overflow.needed_sel, model));
}

}  // namespace dpsinter
