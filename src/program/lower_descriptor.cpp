#include "program/lower_descriptor.h"

#include <fmt/format.h>

#include <set>

#include "model/pair_function.h"
#include "model/slots.h"

namespace dpsinter::program {
namespace {

using Row = std::vector<double>;

const std::string moments_name = "descriptor.0.moments";
const std::string products_name = "descriptor.0.products";

std::int64_t extent(std::size_t count) { return static_cast<std::int64_t>(count); }

Curve switch_of(const Block& block, Value r) {
  const Value inside = below(r, block.rcut);
  if (block.switch_width <= 0 || block.rcut_smth >= block.rcut) return {inside, 0.0 * inside};
  const Value depth = (block.rcut_smth + block.switch_width - r) * (1 / block.switch_width);
  const Value u = inside * smaller(larger(depth, 0.0), 1.0);
  const Value both = u * (1.0 - u);
  return {u * u * u * (10.0 + u * (6.0 * u - 15.0)), both * both * (-30 / block.switch_width)};
}

}  // namespace

Centres::Centres(Value types, std::size_t ntypes)
    : column(reshape(cast(types, Element::float32), {each_atom, 1})),
      ntypes_(ntypes),
      rows_(as_indices(column + 1.0)) {}

Value Centres::look_up(Shape shape, const std::function<Row(std::size_t)>& row,
                       Element element) const {
  Row table;
  for (std::size_t type = 0; type < ntypes_; ++type) {
    const Row values = row(type);
    if (type == 0) table.resize(values.size());
    table.insert(table.end(), values.begin(), values.end());
  }
  shape.insert(shape.begin(), extent(ntypes_ + 1));
  return gather(column.builder->constant(std::move(shape), std::move(table), element), rows_);
}

LoweredDescriptor::LoweredDescriptor(const Block& block, const Centres& centres, Value offsets,
                                     Value neighbors)
    : block_(block), builder_(*offsets.builder), axes_(extent(axes_of(block.family))) {
  const Value first_pair = centres.column * static_cast<double>(block.ntypes) + 1.0;
  const Value real = below(-0.5, centres.column);
  Value sums;
  std::int64_t first = 0;
  for (std::size_t type = 0; type < block.sel.size(); ++type) {
    const std::int64_t slots = extent(block.sel[type]);
    if (slots == 0) continue;
    const Value atoms = slice(neighbors, 1, first, slots);
    const Value indices = as_indices(reshape(larger(atoms, 0.0), {-slots, 1}));
    const Value types = reshape(gather(centres.column, indices), {each_atom, slots});
    const Value taken = below(-0.5, smaller(atoms, types)) * real;
    Segment segment{slots, as_indices(reshape(taken * (first_pair + types), {-slots, 1}))};
    place(segment, reshape(slice(offsets, 1, first, slots), {-slots, 3}));
    embed(segment, block.pooled() ? std::nullopt : std::optional(type));
    if (segment.embedded.value.builder != nullptr)
      accumulate(sums, matmul(segment.row, segment.embedded.value, Transpose::left, moments_name));
    segments_.push_back(segment);
    first += slots;
  }

  const std::int64_t channels = extent(block.channels);
  if (!block.projection.empty()) {
    projection_ = centres.look_up({extent(block.embedded()), channels}, [&](std::size_t type) {
      return take(block.projection, {&type, 1}).values;
    });
  }
  moments_ = fixed_moments(centres);
  if (sums.builder != nullptr) {
    if (!block.projection.empty()) sums = matmul(sums, projection_, Transpose::neither);
    moments_ = moments_ + sums * (1 / block.normalization);
  }
  values = reshape(matmul(moments_, slice(moments_, 2, 0, axes_), Transpose::left, products_name),
                   {each_atom, channels * axes_});
}

Value LoweredDescriptor::by_pair(const Segment& segment, std::size_t width,
                                 const PairRow& row) const {
  Row table((block_.pairs.size() + 1) * width);
  for (std::size_t pair = 0; pair < block_.pairs.size(); ++pair)
    std::ranges::copy(row(pair / block_.ntypes, pair % block_.ntypes), &table[(pair + 1) * width]);
  const Shape shape = {extent(block_.pairs.size() + 1), extent(width)};
  return gather(builder_.constant(shape, std::move(table)), segment.pair);
}

void LoweredDescriptor::place(Segment& segment, Value offsets) const {
  const Value constants = by_pair(segment, 4, [&](std::size_t centre, std::size_t neighbor) {
    const TypePair& pair = block_.pair(centre, neighbor);
    return pair.interacts() ? Row{1, pair.mean, 1 / pair.scalar_std, 1 / pair.vector_std} : Row();
  });
  const Value live = slice(constants, 1, 0, 1);
  const Value scalar_scale = slice(constants, 1, 2, 1);
  segment.offset = offsets * live;
  // The other slots are put at the cutoff, where nothing is divided by zero.
  segment.r = unary(Op::sqrt, sum(segment.offset * segment.offset, 1)) + (1.0 - live) * block_.rcut;
  const Value shifted = block_.protection == 0 ? segment.r : segment.r + block_.protection;
  const Curve fade = switch_of(block_, segment.r);
  const Value s = fade.value / shifted;
  const Value s_slope = (fade.slope - s) / shifted;
  segment.x = {(s - slice(constants, 1, 1, 1)) * scalar_scale, s_slope * scalar_scale};
  const Value vector_scale = slice(constants, 1, 3, 1) / shifted;
  segment.stretch = {s * vector_scale, (s_slope - s / shifted) * vector_scale};
  segment.row = reshape(concat({segment.x.value, segment.offset * segment.stretch.value}, 1),
                        {each_atom, segment.slots, 4});
  if (block_.damping == Damping::quintic) segment.weight = fade;
  if (block_.damping == Damping::cubic) {
    const Value u = larger(1.0 - block_.damping_length * s, 0.0);
    segment.weight = {1.0 - u * u * u, u * u * s_slope * (3 * block_.damping_length)};
  }
}

// Shapes are fixed, so every slot goes through each embedding that it could have.
void LoweredDescriptor::embed(Segment& segment, std::optional<std::size_t> type) {
  std::set<std::size_t> used;
  for (std::size_t index = 0; index < block_.pairs.size(); ++index) {
    const TypePair& pair = block_.pairs[index];
    if (pair.interacts() && (!type || index % block_.ntypes == type))
      used.insert(pair.embedding.value());
  }
  if (used.empty()) return;
  Curve total;
  for (const std::size_t embedding : used) {
    const Curve one = evaluate(segment, embedding, used.size() == 1);
    accumulate(total.value, one.value);
    accumulate(total.slope, one.slope);
  }
  total.slope = total.slope * segment.x.slope;
  if (block_.types.mode == TypeMode::strip) {
    const Value gate = by_pair(segment, block_.embedded(), [&](std::size_t c, std::size_t n) {
      return block_.pair(c, n).interacts() ? embedding_of(block_, c, n).gate : Row();
    });
    const bool damped = block_.damping != Damping::none;
    const Value factor = 1.0 + (damped ? gate * segment.weight.value : gate);
    total.slope = total.slope * factor;
    if (damped) total.slope = total.slope + total.value * gate * segment.weight.slope;
    total.value = total.value * factor;
  }
  const Shape stacked = {each_atom, segment.slots, extent(block_.embedded())};
  segment.embedded = {reshape(total.value, stacked), reshape(total.slope, stacked)};
}

// The slope is by x. Unless the embedding is `alone`, both are zero in the slots of others.
Curve LoweredDescriptor::evaluate(const Segment& segment, std::size_t embedding, bool alone) {
  const auto for_own = [&](std::size_t width, const PairRow& row) {
    return by_pair(segment, width, [&](std::size_t centre, std::size_t neighbor) {
      const TypePair& pair = block_.pair(centre, neighbor);
      return pair.interacts() && pair.embedding == embedding ? row(centre, neighbor) : Row();
    });
  };
  const auto first_is_one = [](std::size_t, std::size_t) { return Row{1}; };
  const Value own = for_own(1, first_is_one);
  const auto masked = [&](Value x) { return alone ? x : x * own; };
  Value input = masked(segment.x.value);
  if (const auto* spline = std::get_if<Spline>(&block_.embeddings[embedding])) {
    const Curve curve = lower_spline(*spline, input);
    return {masked(curve.value), masked(curve.slope)};
  }
  if (block_.types.mode == TypeMode::concat) {
    const auto types = [&](std::size_t c, std::size_t n) { return type_values(block_, c, n); };
    input = concat({input, for_own(block_.types.inputs(), types)}, 1);
  }
  // The first layer takes x, which is geometry.
  const LoweredNetwork& network =
      networks_
          .try_emplace(embedding, builder_, std::get<Network>(block_.embeddings[embedding]),
                       fmt::format("descriptor.0.embedding.{}", embedding), 1)
          .first->second;
  const LoweredNetwork::Pass pass = network.forward(input);
  const Value change = input.width() == 1 ? own : for_own(input.width(), first_is_one);
  return {masked(pass.output), network.tangent(pass, change)};
}

// T of an atom alone, and what each neighbour changes in it by taking a slot.
Value LoweredDescriptor::fixed_moments(const Centres& centres) const {
  const std::size_t size = 4 * block_.channels;
  Value counts;
  for (const Segment& segment : segments_) {
    const Value kinds = by_pair(segment, block_.ntypes, [](std::size_t, std::size_t neighbor) {
      Row row(neighbor + 1);
      row.back() = 1;
      return row;
    });
    accumulate(counts, sum(reshape(kinds, {each_atom, segment.slots, kinds.width()}), 1));
  }
  const Value changes = centres.look_up({counts.width(), extent(size)}, [&](std::size_t centre) {
    Row rows(block_.ntypes * size);
    for (std::size_t type = 0; type < block_.ntypes; ++type) {
      const bool moves = block_.pair(centre, type).interacts();
      const Row share =
          moves ? empty_share(block_, centre, type) : exclusion_change(block_, centre, type);
      for (std::size_t i = 0; i < share.size(); ++i)
        rows[type * size + i] = moves ? -share[i] : share[i];
    }
    return rows;
  });
  const Value vacuum = centres.look_up(
      {1, extent(size)}, [&](std::size_t centre) { return vacuum_sums(block_, centre); });
  return reshape(vacuum + matmul(counts, changes, Transpose::neither),
                 {each_atom, 4, extent(block_.channels)});
}

Value LoweredDescriptor::backward(Value by_values) const {
  const std::int64_t channels = extent(block_.channels);
  const Value by_products = reshape(by_values, {each_atom, channels, axes_});
  const Value by_all =
      matmul(slice(moments_, 2, 0, axes_), by_products, Transpose::right, products_name);
  Value by_sums =
      slice(by_all, 2, 0, axes_) + matmul(moments_, by_products, Transpose::neither, products_name);
  if (axes_ < channels) by_sums = concat({by_sums, slice(by_all, 2, axes_, channels - axes_)}, 2);
  if (!block_.projection.empty()) by_sums = matmul(by_sums, projection_, Transpose::right);
  by_sums = by_sums * (1 / block_.normalization);
  std::vector<Value> parts;
  parts.reserve(segments_.size());
  for (const Segment& segment : segments_)
    parts.push_back(reshape(backward(segment, by_sums), {each_atom, segment.slots, 3}));
  return concat(parts, 1);
}

Value LoweredDescriptor::backward(const Segment& segment, Value by_sums) const {
  if (segment.embedded.value.builder == nullptr) return segment.offset;  // Which is zero.
  const Shape rows = {-segment.slots, 4};
  const Value by_row =
      reshape(matmul(segment.embedded.value, by_sums, Transpose::right, moments_name), rows);
  const Value along_slope = matmul(segment.embedded.slope, by_sums, Transpose::right, moments_name);
  const Value by_vector = slice(by_row, 1, 1, 3);
  const Value by_r = sum(reshape(along_slope * segment.row, rows), 1) +
                     slice(by_row, 1, 0, 1) * segment.x.slope +
                     sum(by_vector * segment.offset, 1) * segment.stretch.slope;
  return by_vector * segment.stretch.value + segment.offset * (by_r / segment.r);
}

}  // namespace dpsinter::program
