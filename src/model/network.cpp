#include "model/network.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace dpsinter {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<const Matrix> view_of(const Array& matrix) {
  return {matrix.values.data(), static_cast<Eigen::Index>(matrix.shape[0]),
          static_cast<Eigen::Index>(matrix.shape[1])};
}

Matrix times_weights(const Matrix& x, const Layer& layer) {
  Matrix product = x * view_of(layer.entry());
  if (!layer.factor.empty()) product = product * view_of(layer.weight);
  return product;
}

// Applies a layer to each row of `x`. Returns the derivative of each output by its own sum.
Matrix forward(const Layer& layer, Matrix& x) {
  Matrix y = times_weights(x, layer);
  Matrix slope(y.rows(), y.cols());
  for (Eigen::Index row = 0; row < y.rows(); ++row) {
    for (Eigen::Index out = 0; out < y.cols(); ++out) {
      const Dual active = activate(layer.activation, y(row, out) + layer.bias[out]);
      const double step = layer.timestep.empty() ? 1 : layer.timestep[out];
      y(row, out) = active.value * step + (layer.residual ? x(row, out % x.cols()) : 0);
      slope(row, out) = active.slope * step;
    }
  }
  if (const auto& rounding = layer.rounding) {
    for (double& value : std::span(y.data(), y.size())) {
      value = rounding->step * std::clamp<double>(std::nearbyint(value / rounding->step),
                                                  rounding->least, rounding->most);
    }
  }
  x = std::move(y);
  return slope;
}

}  // namespace

void multiply_out(Layer& layer) {
  if (layer.factor.empty()) return;
  const Matrix product = times_weights(view_of(layer.factor), {layer.weight});
  const DType dtype = std::max(layer.weight.dtype, DType::float32);
  layer.weight = {{layer.inputs(), layer.outputs()},
                  {product.data(), product.data() + product.size()}};
  layer.weight.cast(dtype);
  layer.factor = {};
}

Samples sample(const Network& network, std::span<const double> points,
               std::span<const double> rest) {
  Matrix x(std::ssize(points), 1 + std::ssize(rest));
  Matrix tangent = Matrix::Zero(x.rows(), x.cols());
  for (Eigen::Index row = 0; row < x.rows(); ++row) {
    x(row, 0) = points[row];
    tangent(row, 0) = 1;
    std::ranges::copy(rest, &x(row, 0) + 1);
  }
  for (const Layer& layer : network.layers) {
    Matrix next = times_weights(tangent, layer);
    next.array() *= forward(layer, x).array();
    if (layer.residual) next += tangent.replicate(1, next.cols() / tangent.cols());
    tangent = std::move(next);
  }
  Samples samples(points.size(), network.outputs());
  samples.value.assign(x.data(), x.data() + x.size());
  samples.slope.assign(tangent.data(), tangent.data() + tangent.size());
  return samples;
}

bool fold_inputs(Layer& layer, std::size_t first, std::span<const double> values) {
  if (values.empty()) return true;
  const std::size_t outputs = layer.outputs();
  if (layer.residual || layer.bias.size() != outputs) return false;
  multiply_out(layer);
  const auto rows = layer.weight.values.begin() + static_cast<std::ptrdiff_t>(first * outputs);
  const auto count = static_cast<std::ptrdiff_t>(values.size() * outputs);
  for (std::ptrdiff_t i = 0; i < count; ++i)
    layer.bias.values[i % outputs] += values[i / outputs] * rows[i];
  layer.bias.cast(layer.bias.dtype);
  layer.weight.values.erase(rows, rows + count);
  layer.weight.shape[0] -= values.size();
  return true;
}

std::vector<double> outputs_of(const Network& network, std::span<const double> input) {
  return sample(network, input.first(1), input.subspan(1)).value;
}

double evaluate(const Network& network, std::span<const double> input,
                std::span<const double> weights, std::vector<double>& gradient) {
  Matrix x = Eigen::Map<const Matrix>(input.data(), 1, std::ssize(input));
  std::vector<Matrix> slopes;
  slopes.reserve(network.layers.size());
  for (const Layer& layer : network.layers) slopes.push_back(forward(layer, x));

  const Eigen::Map<const Eigen::VectorXd> by_result(weights.data(), std::ssize(weights));
  Eigen::VectorXd by_output = by_result;
  for (std::size_t index = network.layers.size(); index-- > 0;) {
    const Layer& layer = network.layers[index];
    const Eigen::VectorXd by_sum = by_output.cwiseProduct(slopes[index].row(0).transpose());
    Eigen::VectorXd by_input = view_of(layer.weight) * by_sum;
    if (!layer.factor.empty()) by_input = view_of(layer.factor) * by_input;
    for (Eigen::Index out = 0; layer.residual && out < by_output.size(); ++out) {
      by_input[out % by_input.size()] += by_output[out];
    }
    by_output = std::move(by_input);
  }
  gradient.assign(by_output.data(), by_output.data() + by_output.size());
  return x.row(0).dot(by_result);
}

}  // namespace dpsinter
