#include "tune/work.h"

#include <algorithm>
#include <cmath>

namespace dpsinter::tune {
namespace {

// These were fitted to the times of a search's candidates. Each includes the backward pass.
constexpr double per_edge = 14;
constexpr double per_table_coefficient = 0.04;
constexpr double per_triplet = 3;
constexpr double per_angular_term = 0.05;
constexpr double per_invariant = 2;
constexpr double per_descriptor_entry = 0.3;
constexpr double per_weight = 0.022;
constexpr double per_neuron = 1;
// Reading, copying and packing a model go through each of its values several times.
constexpr double setup_per_value = 40;
// A table is fitted to the embedding at about this many points.
constexpr double points_per_table = 2000;
constexpr double per_plain_weight = 0.5;
// The tables that an engine builds for itself have about this size.
constexpr double usual_order = 8;
constexpr double usual_intervals = 24;
constexpr double usual_terms = 44;

double weights_of(const Network& network) {
  double weights = 0;
  for (const Layer& layer : network.layers)
    weights += static_cast<double>(layer.weight.size() + layer.factor.size());
  return weights;
}

double net_work(const Network& network) {
  double neurons = 0;
  for (const Layer& layer : network.layers) neurons += static_cast<double>(layer.outputs());
  return per_weight * weights_of(network) + per_neuron * neurons;
}

double embedding_weights(const Block& block) {
  const Network* network =
      block.embeddings.empty() ? nullptr : std::get_if<Network>(block.embeddings.data());
  return network != nullptr ? weights_of(*network) : 0;
}

// Edges in one interval of a table share its product, so the smaller of the two counts decides.
double table_work(const Block& block, double edges) {
  const auto tabled = std::ranges::find_if(
      block.pairs, [](const TypePair& pair) { return pair.table.has_value(); });
  double order = usual_order;
  double intervals = usual_intervals;
  if (tabled != block.pairs.end()) {
    order = static_cast<double>(tabled->table.value().order());
    intervals = static_cast<double>(tabled->table.value().intervals());
  }
  return per_table_coefficient * order * static_cast<double>(block.channels) *
         std::min(edges, intervals * static_cast<double>(block.ntypes));
}

double block_work(const Block& block, double edges) {
  if (const auto* family = std::get_if<Dpa4c>(&block.family)) {
    const double terms =
        family->series.empty() ? usual_terms : static_cast<double>(family->series.shape[1]);
    return (per_edge + per_angular_term * terms * static_cast<double>(family->width_of(1))) *
               edges +
           per_invariant * static_cast<double>(block.outputs());
  }
  double work = per_edge * edges + table_work(block, edges) +
                per_descriptor_entry * static_cast<double>(block.outputs());
  if (std::holds_alternative<SeT>(block.family)) work += per_triplet * edges * edges / 2;
  if (const auto* atten = std::get_if<SeAtten>(&block.family)) {
    for (const AttentionLayer& layer : atten->layers) {
      const auto width = static_cast<double>(layer.query.outputs());
      work += per_weight * edges * width * (4 * static_cast<double>(block.channels) + 3 * edges);
    }
  }
  return work;
}

}  // namespace

double atom_work(const Model& model, double neighbors, DType precision) {
  double work = 0;
  for (const Network& network : model.head().nets) work = std::max(work, net_work(network));
  for (const Block& block : model.blocks)
    work += block_work(block, neighbors * std::pow(block.rcut / model.rcut(), 3));
  return precision == DType::float64 ? 2 * work : work;
}

double setup_work(const Model& model) {
  double work = 0;
  for (const Network& network : model.head().nets) work += setup_per_value * weights_of(network);
  for (const Block& block : model.blocks) {
    if (has_tables(block)) continue;
    work += per_plain_weight * points_per_table * embedding_weights(block) *
            static_cast<double>(block.pairs.size());
  }
  return work;
}

}  // namespace dpsinter::tune
