#include "engine/cpu/packed_model.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/threads.h"
#include "engine/cpu/blocks/families.h"
#include "model/readout.h"

namespace dpsinter::cpu {

namespace {

// Of blocks that reach equally far, the one with the most slots drops the fewest neighbours.
std::tuple<double, std::size_t> extent_of(const Block& block) {
  return {block.range(), std::reduce(block.sel.begin(), block.sel.end())};
}

}  // namespace

template <typename T>
PackedModel<T>::PackedModel(const EncoderContext<T>& context)
    : model(context.model),
      kernels(context.kernels),
      widest_block(std::ranges::max_element(model.blocks, {}, extent_of) - model.blocks.begin()),
      packed_(model.ntypes),
      nets_(model.ntypes),
      vacuum_(model.ntypes),
      novelty_(model.ntypes) {
  for (const Block& block : model.blocks) {
    blocks.push_back({make_encoder(block, context), {block, kernels}, descriptor_columns});
    batch = std::min(batch, blocks.back().encoder->batch());
    for (const std::size_t column : blocks.back().descriptor.columns()) {
      column_of.push_back(blocks.back().first_column + column);
      descriptor_columns = std::max(descriptor_columns, column_of.back() + 1);
    }
  }
  columns = descriptor_columns;
  while (column_of.size() < model.input_size()) column_of.push_back(columns++);
}

template <typename T>
void PackedModel<T>::prepare(const std::vector<std::size_t>& types, int threads) {
  if (types == prepared_ || types.empty()) return;
  prepared_.clear();
  for (const PackedBlock& block : blocks) block.encoder->prepare(types, threads);

  const Head& head = model.head();
  if (head.shares_net() && !nets_[0]) nets_[0].emplace(kernels, head.net_of(0), column_of);
  parallel_for(types.size(), threads, [&](std::size_t index) {
    const std::size_t type = types[index];
    if (packed_[type] != 0 || head.skips(type)) return;
    if (!head.shares_net()) nets_[type].emplace(kernels, head.net_of(type), column_of);
    vacuum_[type] = constant_vacuum(model, head, type);
    if (model.guard && model.guard->regions[type].known())
      novelty_[type] = std::make_unique<NoveltyScore<T>>(kernels, model, type, column_of);
    packed_[type] = 1;
  });
  prepared_ = types;
}

template <typename T>
std::size_t PackedModel<T>::net_bytes() const {
  std::size_t bytes = 0;
  for (const auto& net : nets_) bytes += net ? net->bytes() : 0;
  return bytes;
}

template class PackedModel<float>;
template class PackedModel<double>;

}  // namespace dpsinter::cpu
