#include "tables/radial_table.h"

#include <algorithm>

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

bool is_smooth(const Embedding& embedding) {
  const auto* network = std::get_if<Network>(&embedding);
  return network == nullptr || std::ranges::all_of(network->layers, [](const Layer& layer) {
           return layer.activation.smooth();
         });
}

}  // namespace

std::optional<Spline> make_table(const Model& model, const SeABlock& block, const TypePair& pair,
                                 const TableOptions& options) {
  if (!pair.interacts() || !is_smooth(block.embeddings[*pair.embedding])) return std::nullopt;

  const double nearest = std::clamp(model.min_neighbor_distance.value_or(assumed_min_distance),
                                    block.rcut / 100, block.rcut / 2);
  // Each tolerance is a little above what rounding in that precision costs anyway. A higher order
  // needs fewer coefficients in all, but more work for each neighbour.
  const bool wide = options.precision == DType::float64;
  FitOptions fit{.upper = options.extrapolate * switched_inverse(block, nearest).value,
                 .order = wide ? 16U : 12U,
                 .tolerance = wide ? 1e-10 : 5e-6,
                 .min_width = options.step * pair.scalar_std};
  const std::size_t interval_bytes = fit.order * 2 * block.channels * size_of(options.precision);
  fit.max_intervals =
      std::clamp(budget_bytes / block.pairs.size() / interval_bytes, min_intervals, max_intervals);

  const RadialFunction function(block, pair);
  auto table = fit_spline([&](std::span<const double> s) { return function.exact(s); }, fit);
  if (table) table->coefficients.cast(options.precision);
  return table;
}

double table_reach(const SeABlock& block, const Spline& table) {
  double near = 0;
  double far = block.rcut;
  for (int halving = 0; halving < 50; ++halving) {
    const double middle = (near + far) / 2;
    (switched_inverse(block, middle).value < table.upper() ? far : near) = middle;
  }
  return far;
}

}  // namespace dpsinter
