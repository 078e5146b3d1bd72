#include "model/select_types.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "model/slots.h"

namespace dpsinter {
namespace {

using Types = std::span<const std::size_t>;

// The empty slots of the types that go still add to T₀.
Array background_of(const Block& block, Types kept) {
  Array background = take(block.background, kept);
  if (block.pooled()) return background;
  background.shape = {kept.size(), block.channels};
  background.values.resize(kept.size() * block.channels);
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    for (std::size_t i = 0; i < kept.size() && std::ranges::count(kept, type) == 0; ++i) {
      const std::vector<double> share = empty_share(block, kept[i], type);
      for (std::size_t m = 0; m < block.channels; ++m)
        background.values[i * block.channels + m] +=
            static_cast<double>(block.sel[type]) * share[m];
    }
  }
  const bool zero = std::ranges::all_of(background.values, [](double x) { return x == 0; });
  return zero ? Array{} : background;
}

void select_block(const Block& old, Types kept, Block& block) {
  block.ntypes = kept.size();
  block.background = background_of(old, kept);
  block.projection = take(old.projection, kept);
  block.embeddings.clear();
  block.pairs.clear();
  if (!old.pooled()) block.sel.clear();
  std::map<std::size_t, std::size_t> renumbered;
  for (const std::size_t centre : kept) {
    if (!old.pooled()) block.sel.push_back(old.sel[centre]);
    for (const std::size_t neighbor : kept) {
      TypePair& pair = block.pairs.emplace_back(old.pair(centre, neighbor));
      pair.table.reset();
      if (!pair.embedding) continue;
      const auto [entry, is_new] = renumbered.emplace(*pair.embedding, renumbered.size());
      if (is_new) block.embeddings.push_back(old.embeddings[*pair.embedding]);
      pair.embedding = entry->second;
    }
  }
  std::vector<std::size_t> with_empty(kept.begin(), kept.end());
  with_empty.push_back(old.ntypes);
  block.types.values = take(old.types.values, kept);
  block.types.gate_table = take(take(old.types.gate_table, kept), with_empty, 1);
}

Head select_head(const Head& old, Types kept) {
  Head head{.name = old.name,
            .kind = old.kind,
            .width = old.width,
            .full_matrix = old.full_matrix,
            .intensive = old.intensive,
            .net_index = std::vector<std::size_t>(kept.size()),
            .scale = take(old.scale, kept),
            .inner_bias = take(old.inner_bias, kept),
            .bias = take(old.bias, kept)};
  std::vector<Network> nets;
  for (const std::size_t type : kept) {
    if (nets.empty() || !old.shares_net()) nets.push_back(old.net_of(type));
    head.subtracts_vacuum.push_back(old.subtracts_vacuum[type]);
    head.excluded.push_back(old.excluded[type]);
  }
  head.set_nets(std::move(nets));
  return head;
}

LongRange select_long_range(LongRange part, Types kept) {
  Model centres = select_types(*part.centres, kept);
  copy_tables(*part.centres, kept, centres);
  part.centres = std::make_shared<const Model>(std::move(centres));
  for (std::vector<double>* charges : {&part.atom_charges, &part.centre_charges})
    *charges = take(Array::of(*charges), kept).values;
  return part;
}

Guard select_guard(const Guard& old, Types kept) {
  Guard guard{.closest = take(take(old.closest, kept), kept, 1),
              .original = std::make_shared<const Model>(select_types(*old.original, kept))};
  for (const std::size_t type : kept) guard.regions.push_back(old.regions[type]);
  return guard;
}

// Neighbours of the types that are not `known` come to add nothing, or to count as empty slots
// where all types share the slots.
void ignore_other_neighbors(const Block& whole, const std::vector<bool>& known, Block& block) {
  block.sel = whole.sel;
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    if (known[index / block.ntypes] && known[index % block.ntypes]) continue;
    TypePair& pair = block.pairs[index];
    if (block.pooled()) {
      pair.exclusion = Exclusion::hidden;
    } else {
      pair.embedding.reset();
    }
  }
}

Network net_of_zeros(std::size_t inputs, std::size_t outputs, DType dtype) {
  return {{{.weight = {{inputs, outputs}, std::vector<double>(inputs * outputs), dtype},
            .bias = Array::of(std::vector<double>(outputs))}}};
}

}  // namespace

Model select_types(const Model& model, Types kept) {
  Model result = model;
  result.type_map.clear();
  result.ntypes = kept.size();
  for (const std::size_t type : kept) {
    if (!model.type_map.empty()) result.type_map.push_back(model.type_map[type]);
  }
  for (std::size_t index = 0; index < model.blocks.size(); ++index)
    select_block(model.blocks[index], kept, result.blocks[index]);
  for (Head& head : result.heads) head = select_head(head, kept);
  result.type_input = take(model.type_input, kept);
  if (std::optional<ShortRange>& table = result.short_range) {
    table->coefficients = take(take(table->coefficients, kept), kept, 1);
    table->bias = take(table->bias, kept);
  }
  if (model.long_range) result.long_range = select_long_range(*model.long_range, kept);
  if (model.guard) result.guard = select_guard(*model.guard, kept);
  return result;
}

void copy_tables(const Model& model, Types kept, Model& selected) {
  for (std::size_t b = 0; b < model.blocks.size(); ++b) {
    for (std::size_t index = 0; index < selected.blocks[b].pairs.size(); ++index) {
      selected.blocks[b].pairs[index].table =
          model.blocks[b].pair(kept[index / kept.size()], kept[index % kept.size()]).table;
    }
  }
}

Model restore_types(Model guarded, Types kept, std::shared_ptr<const Model> whole) {
  const Guard narrow = std::exchange(guarded.guard, std::nullopt).value();
  const std::size_t ntypes = whole->ntypes;
  // Each new type starts as a copy of the first, which gives it arrays of the right shapes.
  std::vector<std::size_t> source(ntypes);
  std::vector<bool> known(ntypes);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    source[kept[i]] = i;
    known[kept[i]] = true;
  }
  Model model = select_types(guarded, source);
  model.type_map = whole->type_map;
  for (std::size_t b = 0; b < model.blocks.size(); ++b)
    ignore_other_neighbors(whole->blocks[b], known, model.blocks[b]);

  Guard guard{.regions = std::vector<Guard::Region>(ntypes),
              .closest = {{ntypes, ntypes}, std::vector<double>(ntypes * ntypes, model.rcut())},
              .original = std::move(whole)};
  for (std::size_t i = 0; i < kept.size() * kept.size(); ++i) {
    const std::size_t pair = kept[i / kept.size()] * ntypes + kept[i % kept.size()];
    guard.closest.values[pair] = narrow.closest[i];
    for (std::size_t b = 0; b < model.blocks.size(); ++b)
      model.blocks[b].pairs[pair].table = guarded.blocks[b].pairs[i].table;
  }
  Head& head = model.head();
  const Head& original = guard.original->head();
  for (std::size_t type = 0; type < ntypes; ++type) {
    if (known[type]) {
      guard.regions[type] = narrow.regions[source[type]];
      continue;
    }
    // An engine takes the values of a type that it skips from here, and not from the original.
    if (!head.is_energy()) {
      head.excluded[type] = original.excluded[type];
      std::copy_n(&original.bias.values[type * head.width], head.width,
                  &head.bias.values[type * head.width]);
    }
    if (!head.shares_net()) {
      head.nets[type] = net_of_zeros(model.input_size(), model.net_outputs(), guarded.precision());
    }
  }
  model.guard = std::move(guard);
  return model;
}

std::vector<std::size_t> types_named(const Model& model, const std::vector<std::string>& names) {
  std::vector<std::size_t> types;
  for (const std::string& name : names) {
    types.push_back(std::ranges::find(model.type_map, name) - model.type_map.begin());
    if (types.back() == model.type_map.size())
      fail("it has no element {} (it has {})", quote(name), fmt::join(model.type_map, " "));
  }
  return types;
}

}  // namespace dpsinter
