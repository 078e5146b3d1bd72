#include "compress/neurons.h"

#include <algorithm>

#include "core/error.h"

namespace dpsinter {

std::vector<Chain> chains_of(const Network& network) {
  const std::vector<Layer>& layers = network.layers;
  std::vector<Chain> chains;
  for (std::size_t first = 0, last = 0; first + 1 < layers.size(); first = ++last) {
    bool free = !layers[first].residual;
    while (layers[last + 1].residual) free &= layers[++last].outputs() == layers[first].outputs();
    if (free) chains.push_back({first, last});
  }
  return chains;
}

std::size_t width_for(const Network& network, const Chain& chain,
                      const std::vector<std::size_t>& widths) {
  const std::size_t now = network.layers[chain.first].outputs();
  if (widths.size() <= 1) return widths.empty() ? now : std::min(now, widths[0]);
  if (widths.size() + 1 != network.layers.size())
    fail("neurons has {} widths for {} hidden layers", widths.size(), network.layers.size() - 1);
  for (std::size_t layer = chain.first; layer < chain.last; ++layer) {
    if (widths[layer] != widths[layer + 1])
      fail("a skip joins layers {} and {}, so their widths must be equal", layer, layer + 1);
  }
  return std::min(now, widths[chain.first]);
}

void keep_neurons(Network& network, const Chain& chain, const linear::Indices& kept) {
  for (std::size_t l = chain.first; l <= chain.last; ++l) {
    Layer& layer = network.layers[l];
    layer.weight = take(layer.weight, kept, 1);
    layer.bias = take(layer.bias, kept);
    if (!layer.timestep.empty()) layer.timestep = take(layer.timestep, kept);
    Array& reader = network.layers[l + 1].entry();
    reader = take(reader, kept);
  }
}

linear::Matrix matrix_of(const Layer& layer) {
  const linear::Matrix weight = linear::to_matrix(layer.weight);
  return layer.factor.empty() ? weight : linear::product(linear::to_matrix(layer.factor), weight);
}

void add_to_bias(Layer& layer, const linear::Matrix& row) {
  for (std::size_t i = 0; i < layer.bias.size(); ++i) layer.bias.values[i] += row.data()[i];
  layer.bias.cast(std::max(layer.bias.dtype, DType::float32));
}

std::string array_name(std::size_t net, std::size_t layer, bool factor) {
  return fmt::format("fitting.{}.layer.{}.{}", net, layer, factor ? "factor" : "weight");
}

}  // namespace dpsinter
