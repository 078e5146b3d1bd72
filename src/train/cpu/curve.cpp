#include "train/cpu/curve.h"

#include <cmath>

namespace dpsinter::train {
namespace {

double inert_weight(const Block& block) { return block.damping == Damping::none ? 1 : 0; }

const std::optional<Spline>& table_of(const Curve& curve) {
  return curve.function.block->pair(curve.centre, curve.neighbor).table;
}

}  // namespace

void LoadedEmbeddings::load(const Kernels<double>& kernels, const Block& block,
                            const Layout& layout, double* weights) {
  nets.resize(block.embeddings.size());
  for (std::size_t index = 0; index < nets.size(); ++index) {
    if (const auto* network = std::get_if<Network>(&block.embeddings[index]))
      nets[index].load(kernels, *network, layout, weights);
  }
  gate.load(kernels, block.types.gate_network, layout, weights);
  if (!block.types.values.empty()) types_at = layout.offset(block.types.values);
}

bool Curve::smooth() const {
  const auto* network = std::get_if<Network>(&function.block->embeddings[function.embedding]);
  const auto is_smooth = [](const Layer& layer) { return layer.activation.smooth(); };
  return inert_x || network == nullptr || std::ranges::all_of(network->layers, is_smooth);
}

Samples CurvePass::sample_fixed(std::span<const double> z) const {
  const PairFunction& function = curve_->function;
  Samples out(z.size(), curve_->channels());
  if (curve_->inert_x) {
    const auto embedded = embed(function, *curve_->inert_x, inert_weight(*function.block));
    for (std::size_t i = 0; i < out.value.size(); ++i) out.value[i] = embedded[i % out.channels];
    return out;
  }
  std::vector<double> sizes(z.begin(), z.end());
  for (double& size : sizes) size = function.mirrored() ? std::abs(size) : size;
  const Samples stored = function(sizes, table_of(*curve_));
  const std::size_t offsets = function.offset.empty() ? 0 : function.block->channels;
  for (std::size_t j = 0; j < z.size(); ++j) {
    const bool negative = sizes[j] != z[j];
    const std::size_t from = j * stored.channels + (negative ? out.channels : 0);
    for (std::size_t m = 0; m < out.channels; ++m) {
      const double offset = m < offsets ? function.offset[m] : 0;
      out.value[j * out.channels + m] = stored.value[from + m] + offset;
      out.slope[j * out.channels + m] = (negative ? -1 : 1) * stored.slope[from + m];
    }
  }
  return out;
}

Samples CurvePass::sample(const Curve& curve, const LoadedEmbeddings& loaded,
                          std::span<const double> z) {
  curve_ = &curve;
  loaded_ = &loaded;
  const PairFunction& function = curve.function;
  const LoadedNet<double>& net = loaded.nets[function.embedding];
  if (net.layers.empty() || !function.projection.empty() || (!curve.inert_x && table_of(curve)))
    return sample_fixed(z);

  const std::size_t channels = function.block->channels;
  gate_ = function.gate;
  gate_.resize(channels);
  points_.clear();
  net_.begin(net, z.size());
  for (std::size_t j = 0; j < z.size(); ++j) {
    const PairFunction::Point inert{{0, 0}, {inert_weight(*function.block), 0}};
    const Dual s = points_.emplace_back(curve.inert_x ? inert : function.at(z[j])).s;
    net_.input().value[j][0] =
        curve.inert_x.value_or((s.value - function.mean) / function.deviation);
    net_.input().tangent[j][0] = s.slope / function.deviation;
    std::ranges::copy(function.type_inputs, net_.input().value[j] + 1);
  }
  net_.forward();
  net_.tangent();

  Samples out(z.size(), curve.channels());
  for (std::size_t j = 0, at = 0; j < z.size(); ++j) {
    const auto [s, weight] = points_[j];
    const double* plain = net_.output().value[j];
    const double* plain_slope = net_.output().tangent[j];
    for (const PairFunction::Part& part : function.parts) {
      const double factor = part.constant + part.slope * s.value;
      for (std::size_t m = 0; m < channels; ++m, ++at) {
        const double gain = 1 + weight.value * gate_[m];
        const double slope = plain_slope[m] * gain + plain[m] * weight.slope * gate_[m];
        out.value[at] = plain[m] * gain * factor;
        out.slope[at] = slope * factor + plain[m] * gain * part.slope * s.slope;
      }
    }
  }
  return out;
}

void CurvePass::add_gradient(const Samples& by, double* gradient) {
  const PairFunction& function = curve_->function;
  const std::size_t channels = function.block->channels;
  std::vector<double> by_gate(channels);
  Signal<double>& out = net_.output();
  for (std::size_t j = 0, at = 0; j < points_.size(); ++j) {
    const auto [s, weight] = points_[j];
    for (const PairFunction::Part& part : function.parts) {
      const double factor = part.constant + part.slope * s.value;
      for (std::size_t m = 0; m < channels; ++m, ++at) {
        const double by_slope = by.slope[at] * factor;
        const double by_value = by.value[at] * factor + by.slope[at] * part.slope * s.slope;
        const double gain = 1 + weight.value * gate_[m];
        out.by[j][m] += by_slope * gain;
        out.by_tangent[j][m] += by_value * gain + by_slope * weight.slope * gate_[m];
        by_gate[m] += (by_value * weight.value + by_slope * weight.slope) * out.value[j][m] +
                      by_slope * weight.value * out.tangent[j][m];
      }
    }
  }
  net_.backward();
  net_.add_gradient(gradient, !function.type_inputs.empty());
  if (!function.type_inputs.empty()) add_type_gradient(1, gradient);
  if (!function.gate.empty()) add_gate_gradient(by_gate, gradient);
}

// The net's inputs from `first_column` on are the neighbour's values, and perhaps the centre's.
void CurvePass::add_type_gradient(std::size_t first_column, double* gradient) {
  const Block& block = *curve_->function.block;
  const std::size_t width = block.types.width();
  const Matrix<double>& by_input = net_.input().by_tangent;
  for (std::size_t i = 0; i < block.types.inputs(); ++i) {
    const std::size_t type = i < width ? curve_->neighbor : curve_->centre;
    for (std::size_t row = 0; row < by_input.rows() && type < block.ntypes; ++row)
      gradient[loaded_->types_at + type * width + i % width] += by_input[row][first_column + i];
  }
}

void CurvePass::add_gate_gradient(const std::vector<double>& by_gate, double* gradient) {
  net_.begin(loaded_->gate, 1);
  std::ranges::copy(type_values(*curve_->function.block, curve_->centre, curve_->neighbor),
                    net_.input().value[0]);
  std::ranges::copy(by_gate, net_.output().by_tangent[0]);
  net_.forward();
  net_.backward();
  net_.tangent();
  net_.add_gradient(gradient, true);
  add_type_gradient(0, gradient);
}

}  // namespace dpsinter::train
