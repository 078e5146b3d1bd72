#include "model/transfer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"

namespace dpsinter {
namespace {

// Numbers the embeddings of `old` as `raw` does, and copies the statistics.
void align_block(Block& old, Block& raw) {
  if (old.name() != raw.name())
    fail("it is {} in the old model and {} in the raw one", old.name(), raw.name());
  drop_tables(old);
  drop_tables(raw);
  std::vector<std::optional<std::size_t>> sources(raw.embeddings.size());
  for (std::size_t index = 0; index < raw.pairs.size(); ++index) {
    TypePair& from = old.pairs[index];
    TypePair& to = raw.pairs[index];
    const auto types = fmt::format("types {} and {}", index / raw.ntypes, index % raw.ntypes);
    if (from.embedding.has_value() != to.embedding.has_value())
      fail("only one of the models excludes {}", types);
    if (to.embedding) {
      std::optional<std::size_t>& source = sources[*to.embedding];
      if (source && source != from.embedding)
        fail("{} share an embedding with other types in the raw model, but not in the old one",
             types);
      source = from.embedding;
    }
    to = {to.embedding, from.mean, from.scalar_std, from.vector_std, std::nullopt, to.exclusion};
  }
  std::vector<Embedding> embeddings = raw.embeddings;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (const auto source = sources[index]) embeddings[index] = old.embeddings[*source];
  }
  old.embeddings = std::move(embeddings);
}

void copy_arrays(const Model& old, Model& raw) {
  std::map<std::string, const Array*> arrays;
  for_each_array(old,
                 [&](const std::string& name, Role, const Array& array) { arrays[name] = &array; });
  for_each_array(raw, [&](const std::string& name, Role, Array& array) {
    const auto found = arrays.extract(name);
    if (!found)
      fail("{} has the shape {} in the raw model, and is not in the old one", name,
           describe_shape(array.shape));
    const Array& source = *found.mapped();
    if (source.shape != array.shape) {
      fail("{} has the shape {} in the old model and {} in the raw one", name,
           describe_shape(source.shape), describe_shape(array.shape));
    }
    array.values = source.values;
    // The raw model's grid has nothing to do with these values.
    array.cast(array.dtype == DType::int8 ? DType::float32 : array.dtype);
    if (std::ranges::any_of(array.values, [](double value) { return std::isinf(value); }))
      fail("{} holds a value too large for {}", name, name_of(array.dtype));
  });
  if (arrays.empty()) return;
  const auto& [name, array] = *arrays.begin();
  fail("{} has the shape {} in the old model, and is not in the raw one", name,
       describe_shape(array->shape));
}

// What rounding would take from a last layer's bias goes to `inner_bias`, which is float64.
void protect_biases(Head& old, const Head& raw) {
  const auto kept = [&](std::size_t type) {
    const double rounded =
        round_to(raw.net_of(type).layers.back().bias.dtype, old.net_of(type).layers.back().bias[0]);
    return std::isfinite(rounded) ? rounded : 0;
  };
  for (std::size_t type = 0; type < old.ntypes(); ++type) {
    if (!old.subtracts_vacuum[type])
      old.inner_bias.values[type] += old.net_of(type).layers.back().bias[0] - kept(type);
  }
  for (std::size_t net = 0; net < old.nets.size(); ++net)
    old.nets[net].layers.back().bias.values[0] = kept(net);
}

}  // namespace

Model transfer_parameters(Model old, Model raw) {
  if (old.ntypes != raw.ntypes)
    fail("the old model has {} types and the raw one {}", old.ntypes, raw.ntypes);
  if (!old.type_map.empty() && !raw.type_map.empty() && old.type_map != raw.type_map) {
    fail("the old model's types are {}, and the raw one's {}", fmt::join(old.type_map, " "),
         fmt::join(raw.type_map, " "));
  }
  if (old.head().kind != raw.head().kind) {
    fail("the old model gives {}, and the raw one {}", describe_output(old.head()),
         describe_output(raw.head()));
  }
  if (old.head().intensive != raw.head().intensive)
    fail("only one of the two properties is intensive");
  if (old.blocks.size() != raw.blocks.size())
    fail("the old model has {} descriptors and the raw one {}", old.blocks.size(),
         raw.blocks.size());
  for (std::size_t index = 0; index < raw.blocks.size(); ++index)
    with_context(fmt::format("descriptor.{}", index),
                 [&] { align_block(old.blocks[index], raw.blocks[index]); });
  if (old.head().is_energy()) protect_biases(old.head(), raw.head());
  copy_arrays(old, raw);
  raw.head().subtracts_vacuum = old.head().subtracts_vacuum;
  raw.head().excluded = old.head().excluded;
  if (raw.short_range && old.short_range) {
    raw.short_range->start = old.short_range->start;
    raw.short_range->step = old.short_range->step;
  }
  if (!old.fparam.defaults.empty()) raw.fparam.defaults = old.fparam.defaults;
  if (raw.type_map.empty()) raw.type_map = old.type_map;
  if (old.min_neighbor_distance) raw.min_neighbor_distance = old.min_neighbor_distance;
  raw.history.clear();
  return raw;
}

}  // namespace dpsinter
