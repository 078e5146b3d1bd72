#include <algorithm>
#include <array>
#include <cmath>

#include "model/checks.h"
#include "model/pair_function.h"

namespace dpsinter {
namespace {

void validate_cutoffs(const Block& block) {
  require_positive("rcut", block.rcut);
  if (block.rcut > model_limits::rcut) {
    fail("rcut is {} Å, past the limit of {}", block.rcut, model_limits::rcut);
  }
  if (!std::isfinite(block.rcut_smth) || block.rcut_smth > block.rcut ||
      !(std::abs(block.rcut_smth + block.switch_width - block.rcut) < 1e-5 * block.rcut) ||
      block.switch_width < 0) {
    fail("rcut_smth is {} and the switch is {} wide, which does not fit an rcut of {}",
         block.rcut_smth, block.switch_width, block.rcut);
  }
  if (block.protection != 0) require_positive("env_protection", block.protection);
  if (!(block.slot_cutoff >= 0 && block.slot_cutoff <= model_limits::rcut))
    fail("the cutoff of its slots is {}", block.slot_cutoff);
  if (!(block.damping_length >= 0 && block.damping_length <= model_limits::rcut))
    fail("the damping length is {}", block.damping_length);
}

void validate_types(const Block& block) {
  const TypeEmbedding& types = block.types;
  if (!types.values.empty()) {
    require_count("the width of the type embedding", types.width(), model_limits::width);
    require_shape("the type embedding", types.values, {block.ntypes, types.width()});
  }
  const bool tabled = !types.gate_table.empty();
  const bool computed = !types.gate_network.layers.empty();
  if (types.mode == TypeMode::strip ? tabled == computed : tabled || computed)
    fail("its gates do not fit the way that it takes types");
  if (tabled) {
    require_shape("the table of gates", types.gate_table,
                  {block.ntypes, block.ntypes + 1, block.embedded()});
  }
  if (computed) {
    with_context("gate",
                 [&] { validate_function(types.gate_network, types.inputs(), block.embedded()); });
  }
}

void validate_projection(const Block& block) {
  const Array& projection = block.projection;
  if (projection.shape.size() != 3) fail("the projection does not have three axes");
  require_shape("the projection", projection, {block.ntypes, block.embedded(), block.channels});
  require_count("the number of channels", block.channels, block.embedded());
  const Reduction reduction = reduction_of(block.family);
  if (reduction == Reduction::none) fail("it cannot have a projection");
  const std::span<const double> values = projection.values;
  const std::span<const double> later = values.subspan(values.size() / block.ntypes);
  if (reduction == Reduction::jointly && !std::ranges::equal(later, values.first(later.size())))
    fail("its projection differs between types");
}

void validate_pair(const Block& block, const TypePair& pair) {
  if (pair.embedding && *pair.embedding >= block.embeddings.size()) {
    fail("there is no embedding {}", *pair.embedding);
  }
  if (!std::isfinite(pair.mean)) fail("the mean is not finite");
  require_positive("the standard deviation", pair.scalar_std);
  require_positive("the standard deviation", pair.vector_std);
}

// A table is exact at its knots, however coarse it is. One that is not, by more than rounding the
// weights explains, was made for another embedding or other statistics.
bool belongs_to(const Spline& table, const PairFunction& function) {
  validate_function(table, 1, function.table_channels());
  require_count("the table's size", table.intervals(), model_limits::table_intervals);
  if (table.knots[0] != 0) fail("the table does not start at the cutoff");
  const std::array<double, 2> z = {table.knots[(table.intervals() + 1) / 2], table.upper()};
  const Samples stored = sample(table, z);
  const Samples exact = function.exact(z);
  double size = 0;
  double error = 0;
  for (std::size_t i = 0; i < exact.value.size(); ++i) {
    size += std::abs(exact.value[i]);
    error += std::abs(exact.value[i] - stored.value[i]);
  }
  return error <= 1e-4 * size;
}

}  // namespace

void validate_block(const Block& block) {
  validate_cutoffs(block);
  require_positive("the normalisation", block.normalization);
  const std::size_t ntypes = block.ntypes;
  if (block.pairs.size() != ntypes * ntypes)
    fail("the pairs of types do not match the model's {} types", ntypes);
  std::size_t slots = 0;
  for (const std::size_t count : block.sel) slots += std::min(count, model_limits::sel + 1);
  require_count("the sum of sel", slots, model_limits::sel);
  require_count("the number of channels", block.channels, model_limits::width);
  if (!block.projection.empty()) validate_projection(block);
  validate_types(block);
  if (!block.background.empty())
    require_shape("the background", block.background, {ntypes, block.channels});
  const std::size_t inputs = 1 + (block.types.mode == TypeMode::concat ? block.types.inputs() : 0);
  for (std::size_t index = 0; index < block.embeddings.size(); ++index) {
    with_context(fmt::format("embedding {}", index), [&] {
      std::visit(
          [&](const auto& function) { validate_function(function, inputs, block.embedded()); },
          block.embeddings[index]);
    });
  }
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    with_context(fmt::format("types {} and {}", index / ntypes, index % ntypes),
                 [&] { validate_pair(block, block.pairs[index]); });
  }
  std::visit([&](const auto& family) { family.validate(block); }, block.family);
}

void validate_tables(const Block& block) {
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    const std::optional<Spline>& table = block.pairs[index].table;
    if (!table) continue;
    const std::string types =
        fmt::format("types {} and {}", index / block.ntypes, index % block.ntypes);
    const auto function = function_of(block, index / block.ntypes, index % block.ntypes);
    if (!function) fail("{}: an excluded pair cannot have a table", types);
    if (!with_context(types, [&] { return belongs_to(*table, *function); }))
      fail("the table of {} does not match their embedding", types);
  }
}

}  // namespace dpsinter
