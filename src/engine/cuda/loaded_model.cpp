#include "engine/cuda/loaded_model.h"

#include "core/threads.h"
#include "tables/pair_table.h"

namespace dpsinter::cuda {

template <typename T>
LoadedModel<T>::LoadedModel(Device& own_device, const Model& own_model, LoadOptions own_options)
    : device(own_device),
      model(own_model),
      options(std::move(own_options)),
      weights(device),
      pool_(device),
      hidden_buffer_(device) {
  for (const Block& block : model.blocks) {
    splines_.emplace_back(block.pairs.size());
    tried_.emplace_back(block.pairs.size());
  }
  if (!model.short_range) return;
  const ShortRange& table = *model.short_range;
  std::vector<Index> hidden;
  for (const TypePair& pair : model.blocks[table.block].pairs)
    hidden.push_back(pair.exclusion == Exclusion::hidden && !table.from_graph ? 1 : 0);
  hidden_ = hidden_buffer_.copy_of(hidden);
}

template <typename T>
void LoadedModel<T>::add_tables(std::size_t index, std::span<const std::size_t> types) {
  const Block& block = model.blocks[index];
  const std::size_t count = options.tables == LoadOptions::TableUse::none ? 0 : types.size();
  const auto pair_at = [&](std::size_t i) {
    return types[i / count] * block.ntypes + types[i % count];
  };
  parallel_for(count * count, options.threads, [&](std::size_t i) {
    const std::size_t pair = pair_at(i);
    if (tried_[index][pair]) return;
    std::optional<Spline>& spline = splines_[index][pair] = block.pairs[pair].table;
    if (spline || options.tables == LoadOptions::TableUse::stored) return;
    if (const auto function = function_of(block, pair / block.ntypes, pair % block.ntypes))
      spline = make_table(model, *function, {sizeof(T) == 4 ? DType::float32 : DType::float64});
  });
  for (std::size_t i = 0; i < count * count; ++i) tried_[index][pair_at(i)] = true;
}

template <typename T>
void LoadedModel<T>::meet(std::span<const std::size_t> types) {
  std::vector<std::size_t> all;
  std::ranges::set_union(types_, types, std::back_inserter(all));
  if (all == types_) return;
  forget_types();
  curves_.clear();
  groups_.clear();
  pool_.reset();
  const auto add_groups = [&](const std::vector<Select::Group>& groups) {
    groups_.push_back({pool_.next().copy_of(groups), static_cast<Index>(groups.size())});
  };
  for (std::size_t index = 0; index < model.blocks.size(); ++index) {
    const Block& block = model.blocks[index];
    add_tables(index, all);
    std::vector<Select::Group> groups;
    if (block.pooled()) groups.push_back({-1, static_cast<Index>(block.sel[0])});
    for (std::size_t i = 0; i < all.size() && !block.pooled(); ++i)
      groups.push_back({static_cast<int>(all[i]), static_cast<Index>(block.sel[all[i]])});
    add_groups(groups);
  }
  if (model.max_neighbors) add_groups({{-1, static_cast<Index>(*model.max_neighbors)}});
  types_ = std::move(all);
}

template <typename T>
const Curves<T>& LoadedModel<T>::curves(std::size_t block, std::size_t centre) {
  return curves_
      .try_emplace({block, centre}, device, model.blocks[block], centre, types_, splines_[block],
                   trains(block))
      .first->second;
}

template <typename T>
PairPotential LoadedModel<T>::pair_potential(const ShortRange& table, std::size_t centre) {
  const std::size_t first = centre * model.ntypes;
  return {.coefficients = weights.in_float64(table.coefficients) + 4 * first * table.intervals(),
          .hidden = hidden_ + first,
          .intervals = static_cast<Index>(table.intervals()),
          .start = table.start,
          .step = table.step,
          .alpha = table.alpha,
          .inner = table.inner,
          .outer = table.outer,
          .bias = table.bias[centre],
          .splits_virial = table.from_graph};
}

template class LoadedModel<float>;
template class LoadedModel<double>;

}  // namespace dpsinter::cuda
