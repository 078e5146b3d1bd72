#include "tables/pair_table.h"

#include <algorithm>
#include <cmath>

#include "model/radial.h"
#include "tables/fit.h"

namespace dpsinter {
namespace {

// For a model that does not record its least distance: shorter than any bond but that of H₂.
constexpr double assumed_min_distance = 0.8;
// All the tables of a block stay within this, so long as that leaves each `min_intervals`.
constexpr std::size_t budget_bytes = std::size_t{64} << 20;
constexpr std::size_t min_intervals = 8;
constexpr std::size_t max_intervals = 256;
constexpr std::size_t most_stored_types = 16;
// With more types than this, the pairs' tables take seconds to build, and each has so few edges in
// an interval that they are hardly faster than the shared one.
constexpr std::size_t most_unshared_types = 4;
constexpr std::size_t likely_pairs_in_use = 64;

bool is_smooth(const Embedding& embedding) {
  const auto* network = std::get_if<Network>(&embedding);
  return network == nullptr || std::ranges::all_of(network->layers, [](const Layer& layer) {
           return layer.activation.smooth();
         });
}

// Returns the least distance that a table covers.
double nearest_distance(const Model& model, const Block& block, const TableOptions& options) {
  const double nearest = std::clamp(model.min_neighbor_distance.value_or(assumed_min_distance),
                                    block.rcut / 100, block.rcut / 2);
  const auto s = [&](double r) { return switched_inverse(block, r).value; };
  return distance_where(block, options.extrapolate * s(nearest), s);
}

// Each tolerance is a little above what rounding in that precision costs anyway. A higher order
// needs fewer coefficients in all, but more work for each neighbour.
FitOptions accuracy_of(const TableOptions& options) {
  const bool wide = options.precision == DType::float64;
  FitOptions fit{.order = wide ? 16U : 12U, .tolerance = wide ? 1e-10 : 5e-6};
  if (options.order > 0) fit.order = options.order;
  if (options.tolerance > 0) fit.tolerance = options.tolerance;
  return fit;
}

}  // namespace

bool shares_table(const Block& block, std::size_t types) {
  return block.types.mode == TypeMode::strip && block.projection.empty() &&
         types > most_unshared_types;
}

bool stores_tables(const Block& block) { return block.ntypes <= most_stored_types; }

std::optional<Spline> make_shared_table(const Model& model, const Block& block,
                                        std::size_t embedding, const TableOptions& options) {
  const auto* network = std::get_if<Network>(&block.embeddings[embedding]);
  if (network == nullptr || !is_smooth(block.embeddings[embedding])) return std::nullopt;
  const double largest_s = switched_inverse(block, nearest_distance(model, block, options)).value;
  FitOptions fit = accuracy_of(options);
  fit.lower = HUGE_VAL;
  fit.upper = -HUGE_VAL;
  for (const TypePair& pair : block.pairs) {
    if (pair.embedding != embedding) continue;
    fit.lower = std::min(fit.lower, -pair.mean / pair.scalar_std);
    fit.upper = std::max(fit.upper, (largest_s - pair.mean) / pair.scalar_std);
  }
  return fit_spline([&](std::span<const double> x) { return sample(*network, x, {}); }, fit);
}

std::optional<Spline> make_table(const Model& model, const PairFunction& function,
                                 const TableOptions& options) {
  const Block& block = *function.block;
  if (!is_smooth(block.embeddings[function.embedding])) return std::nullopt;

  FitOptions fit = accuracy_of(options);
  fit.upper = function.variable(nearest_distance(model, block, options));
  fit.min_width = options.step * function.deviation;
  if (tabulated_by_depth(block)) fit.joint = block.rcut - block.rcut_smth;
  const std::size_t interval_bytes =
      fit.order * function.table_channels() * size_of(options.precision);
  const std::size_t tables = stores_tables(block) ? block.pairs.size() : likely_pairs_in_use;
  fit.max_intervals =
      std::clamp(budget_bytes / tables / interval_bytes, min_intervals, max_intervals);

  auto table = fit_spline([&](std::span<const double> z) { return function.exact(z); }, fit);
  if (table) table->coefficients.cast(options.precision);
  return table;
}

double table_reach(const PairFunction& function, const Spline& table) {
  return distance_where(*function.block, table.upper(),
                        [&](double r) { return function.variable(r); });
}

}  // namespace dpsinter
