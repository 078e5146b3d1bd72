#include "model/pair_function.h"

#include <algorithm>

#include "model/radial.h"

namespace dpsinter {
namespace {

Samples sample_embedding(const PairFunction& function, std::span<const double> x) {
  const Embedding& embedding = function.block->embeddings[function.embedding];
  const auto* network = std::get_if<Network>(&embedding);
  return network != nullptr ? sample(*network, x, function.type_inputs)
                            : sample(std::get<Spline>(embedding), x);
}

// Of rows that are as wide as the embedding.
std::vector<double> projected(const PairFunction& function, std::vector<double> rows) {
  if (function.projection.empty()) return rows;
  const std::size_t width = function.block->embedded();
  const std::size_t channels = function.block->channels;
  std::vector<double> out(rows.size() / width * channels);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double* weights = &function.projection[i % width * channels];
    double* sums = &out[i / width * channels];
    for (std::size_t m = 0; m < channels; ++m) sums[m] += rows[i] * weights[m];
  }
  return out;
}

// Writes the function's parts at sign · z into the channels from `first` on.
void write_parts(const PairFunction& function, std::span<const double> z, double sign,
                 std::size_t first, Samples& out) {
  std::vector<PairFunction::Point> points;
  std::vector<double> x;
  for (const double one : z) {
    points.push_back(function.at(sign * one));
    x.push_back((points.back().s.value - function.mean) / function.deviation);
  }
  Samples embedded = sample_embedding(function, x);
  for (std::size_t j = 0, i = 0; j < z.size(); ++j) {
    const auto [s, weight] = points[j];
    for (std::size_t m = 0; m < embedded.channels; ++m, ++i) {
      const double gate = function.gate.empty() ? 0 : function.gate[m];
      const double plain = embedded.value[i];
      const double plain_slope = embedded.slope[i] * s.slope / function.deviation;
      embedded.value[i] = plain * (1 + weight.value * gate);
      embedded.slope[i] = plain_slope * (1 + weight.value * gate) + plain * weight.slope * gate;
    }
  }
  const std::vector<double> values = projected(function, std::move(embedded.value));
  const std::vector<double> slopes = projected(function, std::move(embedded.slope));
  const std::size_t channels = function.block->channels;
  for (std::size_t j = 0; j < z.size(); ++j) {
    const Dual s = points[j].s;
    for (std::size_t m = 0; m < channels; ++m) {
      const double value = values[j * channels + m];
      const double slope = slopes[j * channels + m];
      std::size_t at = j * out.channels + first + m;
      double offset = function.offset.empty() ? 0 : function.offset[m];
      for (const PairFunction::Part& part : function.parts) {
        const double factor = part.constant + part.slope * s.value;
        out.value[at] = value * factor - offset;
        out.slope[at] = sign * (slope * factor + value * part.slope * s.slope);
        at += channels;
        offset = 0;
      }
    }
  }
}

std::vector<double> gate_of(const Block& block, std::size_t centre, std::size_t neighbor) {
  const std::vector<double>& table = block.types.gate_table.values;
  if (table.empty())
    return outputs_of(block.types.gate_network, type_values(block, centre, neighbor));
  const double* row = &table[(centre * (block.ntypes + 1) + neighbor) * block.embedded()];
  return {row, row + block.embedded()};
}

}  // namespace

std::vector<double> type_values(const Block& block, std::size_t centre, std::size_t neighbor) {
  const std::size_t width = block.types.width();
  std::vector<double> values(block.types.inputs());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t type = i < width ? neighbor : centre;
    if (type < block.ntypes) values[i] = block.types.values[type * width + i % width];
  }
  return values;
}

double PairFunction::variable(double r) const {
  const double z = table_variable(*block, r).value;
  return mirrored() ? product_scale * z * z : z;
}

PairFunction::Point PairFunction::at(double z) const {
  if (!tabulated_by_depth(*block)) return {{z, 1}, {1, 0}};
  const Dual s = switched_inverse(*block, block->rcut - z);
  const Dual weight = damping_weight(*block, block->rcut - z);
  return {{s.value, -s.slope}, {weight.value, -weight.slope}};
}

Samples PairFunction::exact(std::span<const double> z) const {
  Samples samples(z.size(), table_channels());
  write_parts(*this, z, 1, 0, samples);
  if (mirrored()) write_parts(*this, z, -1, block->channels, samples);
  return samples;
}

Samples PairFunction::operator()(std::span<const double> z,
                                 const std::optional<Spline>& table) const {
  if (!table) return exact(z);
  Samples samples = sample(*table, z);
  for (std::size_t j = 0; j < z.size(); ++j) {
    if (z[j] < table->upper()) continue;
    const Samples close = exact(z.subspan(j, 1));
    std::ranges::copy(close.value, &samples.value[j * samples.channels]);
    std::ranges::copy(close.slope, &samples.slope[j * samples.channels]);
  }
  return samples;
}

PairFunction embedding_of(const Block& block, std::size_t centre, std::size_t neighbor) {
  const TypePair& pair = block.pair(centre, neighbor % block.ntypes);
  PairFunction function{&block, pair.embedding.value(), pair.mean, pair.scalar_std};
  if (block.types.mode == TypeMode::concat)
    function.type_inputs = type_values(block, centre, neighbor);
  if (block.types.mode == TypeMode::strip) function.gate = gate_of(block, centre, neighbor);
  const std::size_t size = block.projection.size() / block.ntypes;
  function.projection = std::span(block.projection.values).subspan(centre * size, size);
  return function;
}

std::optional<PairFunction> function_of(const Block& block, std::size_t centre,
                                        std::size_t neighbor) {
  if (!block.pair(centre, neighbor).embedding) return std::nullopt;
  PairFunction function = embedding_of(block, centre, neighbor);
  const auto shape = [&](const auto& family) { return family.shape(centre, neighbor, function); };
  if (!std::visit(shape, block.family)) return std::nullopt;
  return function;
}

std::vector<double> embed(const PairFunction& function, double x, double weight) {
  std::vector<double> values = sample_embedding(function, {&x, 1}).value;
  for (std::size_t m = 0; m < function.gate.size(); ++m) values[m] *= 1 + weight * function.gate[m];
  return projected(function, std::move(values));
}

}  // namespace dpsinter
