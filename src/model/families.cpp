#include "model/families.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/checks.h"
#include "model/pair_function.h"
#include "model/slots.h"

namespace dpsinter {
namespace {

// se_e2_r is a fifth of the mean over its slots.
constexpr double radial_scale = 0.2;

void require_typed_slots(const Block& block) {
  if (block.sel.size() != block.ntypes) fail("sel does not match the {} types", block.ntypes);
  if (block.damping != Damping::none || block.types.mode == TypeMode::strip)
    fail("only se_atten has a stripped or smooth type embedding");
}

}  // namespace

Reduction reduction_of(const Family& family) {
  return std::visit([](const auto& own) { return own.reduction(); }, family);
}

std::size_t axes_of(const Family& family) {
  const auto axes = [](const auto& own) -> std::size_t {
    if constexpr (requires { own.axis_neuron; }) return own.axis_neuron;
    return 0;
  };
  return std::visit(axes, family);
}

void set_axes(Family& family, std::size_t axes) {
  const auto set = [&](auto& own) {
    if constexpr (requires { own.axis_neuron; }) own.axis_neuron = axes;
  };
  std::visit(set, family);
}

std::size_t SeA::outputs(const Block& block) const { return block.channels * axis_neuron; }

void SeA::validate(const Block& block) const {
  require_typed_slots(block);
  require_count("axis_neuron", axis_neuron, block.channels);
}

bool SeA::shape(std::size_t centre, std::size_t neighbor, PairFunction& function) {
  const Block& block = *function.block;
  const TypePair& pair = block.pair(centre, neighbor);
  if (!pair.interacts()) return false;
  const double scalar = 1 / (pair.scalar_std * block.normalization);
  function.parts = {{-pair.mean * scalar, scalar},
                    {0, 1 / (pair.vector_std * block.normalization)}};
  function.offset = empty_share(block, centre, neighbor);
  return true;
}

std::vector<double> SeA::share(const Block& block, const EnvironmentRow& row,
                               const std::vector<double>& embedded) {
  std::vector<double> sums;
  for (const double component : row) {
    for (const double value : embedded) sums.push_back(value * component / block.normalization);
  }
  return sums;
}

std::size_t SeR::outputs(const Block& block) { return block.channels; }

void SeR::validate(const Block& block) { require_typed_slots(block); }

bool SeR::shape(std::size_t centre, std::size_t neighbor, PairFunction& function) {
  const Block& block = *function.block;
  if (!block.pair(centre, neighbor).interacts()) return false;
  function.parts = {{radial_scale / block.normalization, 0}};
  function.offset = empty_share(block, centre, neighbor);
  return true;
}

std::vector<double> SeR::share(const Block& block, const EnvironmentRow& /*row*/,
                               const std::vector<double>& embedded) {
  return SeA::share(block, {radial_scale, 0, 0, 0}, embedded);
}

std::size_t SeT::outputs(const Block& block) { return block.channels; }

void SeT::validate(const Block& block) {
  require_typed_slots(block);
  if (block.types.mode != TypeMode::none || !block.background.empty())
    fail("se_e3 has no type embedding and no background");
  for (std::size_t a = 0; a < block.ntypes; ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (block.pair(a, b).embedding != block.pair(b, a).embedding)
        fail("types {} and {} have another embedding in the other order", b, a);
    }
  }
}

bool SeT::shape(std::size_t first, std::size_t second, PairFunction& function) {
  const Block& block = *function.block;
  const auto slots = static_cast<double>(block.sel[first] * block.sel[second]);
  if (first > second || slots == 0) return false;
  function.mean = 0;
  function.deviation = 1;
  function.parts = {{0, 1 / slots}};
  for (std::size_t centre = 0; centre < block.ntypes; ++centre) {
    const double both =
        block.pair(centre, first).vector_std * block.pair(centre, second).vector_std;
    function.product_scale = std::max(function.product_scale, 1 / both);
  }
  return true;
}

std::vector<double> SeT::share(const Block& block, const EnvironmentRow& /*row*/,
                               const std::vector<double>& /*embedded*/) {
  return std::vector<double>(4 * block.channels);
}

std::size_t SeAtten::outputs(const Block& block) const {
  return block.channels * axis_neuron + (appends_type ? block.types.width() : 0);
}

void SeAtten::validate(const Block& block) const {
  if (block.sel.size() != 1) fail("sel is not one number");
  require_count("axis_neuron", axis_neuron, block.channels);
  if (appends_type && block.types.values.empty()) fail("it has no type embedding to append");
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    const TypePair& pair = block.pairs[index];
    const TypePair& first = block.pair(index / block.ntypes, 0);
    if (pair.embedding != 0U || pair.mean != first.mean || pair.scalar_std != first.scalar_std)
      fail("its types of neighbour differ in their embedding or statistics");
  }
  if (smooth && block.damping == Damping::none)
    fail("its attention is smooth, but it has no damping");
  if (layers.size() > model_limits::layers) fail("it has too many attention layers");
  if (!std::isfinite(score_scale)) fail("the scale of its scores is not finite");
  require_positive("the least norm", least_norm);
  require_positive("ln_eps", norm_epsilon);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    with_context(fmt::format("attention layer {}", index), [&] {
      const AttentionLayer& layer = layers[index];
      require_linear(layer.query, block.channels, std::nullopt);
      require_linear(layer.key, block.channels, layer.query.outputs());
      require_linear(layer.value, block.channels, layer.query.outputs());
      require_linear(layer.out, layer.query.outputs(), block.channels);
      require_shape("the scale", layer.scale, {block.channels});
      require_shape("the shift", layer.shift, {block.channels});
    });
  }
}

bool SeAtten::shape(std::size_t centre, std::size_t neighbor, PairFunction& function) const {
  if (layers.empty()) return SeA::shape(centre, neighbor, function);
  return function.block->pair(centre, neighbor).interacts();
}

std::vector<double> SeAtten::share(const Block& block, const EnvironmentRow& row,
                                   std::vector<double> embedded) const {
  const auto width = static_cast<double>(block.channels);
  for (const AttentionLayer& layer : layers) {
    for (std::size_t m = 0; m < embedded.size(); ++m) embedded[m] += layer.out.bias[m];
    const double mean = std::reduce(embedded.begin(), embedded.end()) / width;
    double variance = 0;
    for (const double value : embedded) variance += (value - mean) * (value - mean) / width;
    for (std::size_t m = 0; m < embedded.size(); ++m) {
      embedded[m] = (embedded[m] - mean) / std::sqrt(variance + norm_epsilon) * layer.scale[m] +
                    layer.shift[m];
    }
  }
  return SeA::share(block, row, embedded);
}

}  // namespace dpsinter
