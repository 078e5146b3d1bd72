#include "engine/cpu/fitting_net.h"

#include <algorithm>

namespace dpsinter::cpu {
namespace {

// The first layer's matrix, with one row for each column of the input. A sum of two weights is no
// longer exact in their type.
Array fold(const Array& matrix, std::span<const std::size_t> column_of) {
  const std::size_t outputs = matrix.shape[1];
  const std::size_t columns = *std::ranges::max_element(column_of) + 1;
  Array folded{
      {columns, outputs}, std::vector<double>(columns * outputs), matrix.dtype, matrix.grid};
  bool exact = true;
  for (std::size_t input = 0; input < matrix.shape[0]; ++input) {
    double* row = &folded.values[column_of[input] * outputs];
    const double* source = &matrix.values[input * outputs];
    for (std::size_t out = 0; out < outputs; ++out) {
      exact &= row[out] == 0 || source[out] == 0;
      row[out] += source[out];
    }
  }
  if (!exact) folded.cast(DType::float64);
  return folded;
}

}  // namespace

template <typename T>
FittingNet<T>::FittingNet(const Kernels<T>& kernels, const Network& network,
                          std::span<const std::size_t> column_of)
    : kernels_(&kernels), last_bias_(network.layers.back().bias.values) {
  const Layer& first = network.layers.front();
  const Array folded = fold(first.entry(), column_of);
  if (network.layers.size() == 1) {
    pack_last_layer(folded);
    return;
  }
  for (std::size_t index = 0; index + 1 < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    const Array& entry = index == 0 ? folded : layer.entry();
    hidden_.push_back({{kernels, layer, entry.shape[0]}, {}, layer.rounding});
    hidden_.back().matrices.emplace_back(kernels, entry);
    if (!layer.factor.empty()) hidden_.back().matrices.emplace_back(kernels, layer.weight);
  }
  hidden_[0].residual = false;
  if (first.residual) {
    for (std::size_t out = 0; out < first.outputs(); ++out)
      skip_columns_.push_back(column_of[out % first.inputs()]);
  }
  pack_last_layer(network.layers.back().weight);
}

template <typename T>
void FittingNet<T>::pack_last_layer(const Array& weight) {
  last_inputs_ = weight.shape[0];
  if (last_bias_.size() > 1) {
    last_matrix_.emplace(*kernels_, weight);
    return;
  }
  const auto element = [&](std::size_t in) { return weight[in]; };
  last_weights_ = padded_row<double>(last_inputs_, element);
  narrow_last_weights_ = padded_row<T>(last_inputs_, element);
}

template <typename T>
void FittingNet<T>::last_forward(Rows<T> input, std::span<double> outputs, Work& work) const {
  const std::size_t width = last_bias_.size();
  const std::size_t rows = outputs.size() / width;
  if (!last_matrix_) {
    kernels_->wide_dots(input, rows, last_weights_.data(), last_inputs_, outputs.data(), 1);
    for (double& output : outputs) output += last_bias_[0];
    return;
  }
  const Rows<T> sums = rows_in(work.between, rows, width);
  last_matrix_->forward(input, sums, rows);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t out = 0; out < width; ++out)
      outputs[row * width + out] = sums[row][out] + last_bias_[out];
  }
}

template <typename T>
void FittingNet<T>::last_backward(std::span<const double> grad_outputs, Rows<T> grad_input,
                                  Work& work) const {
  const std::size_t width = last_bias_.size();
  const std::size_t rows = grad_outputs.size() / width;
  if (!last_matrix_) {
    const T* weights = narrow_last_weights_.data();
    for (std::size_t row = 0; row < rows; ++row)
      kernels_->blend(static_cast<T>(grad_outputs[row]), weights, 0, weights, last_inputs_,
                      grad_input[row]);
    return;
  }
  const Rows<T> grad_sums = rows_in(work.between, rows, width);
  for (std::size_t row = 0; row < rows; ++row)
    std::copy_n(&grad_outputs[row * width], width, grad_sums[row]);
  last_matrix_->backward(grad_sums, grad_input, rows);
}

template <typename T>
Rows<T> FittingNet<T>::rows_of(std::vector<Buffer<T>>& buffers, std::size_t layer,
                               std::size_t rows) const {
  if (buffers.size() < hidden_.size()) buffers.resize(hidden_.size());
  return rows_in(buffers[layer], rows, hidden_[layer].outputs);
}

template <typename T>
void FittingNet<T>::forward(Rows<T> input, std::span<double> outputs, Work& work) const {
  const std::size_t width = last_bias_.size();
  const std::size_t rows = outputs.size() / width;
  Rows<T> x = input;
  for (std::size_t index = 0; index < hidden_.size(); ++index) {
    const Hidden& layer = hidden_[index];
    const Rows<T> y = rows_of(work.outputs, index, rows);
    Rows<T> from = x;
    if (layer.matrices.size() > 1) {
      from = rows_in(work.between, rows, layer.matrices[0].outputs());
      layer.matrices[0].forward(x, from, rows);
    }
    layer.matrices.back().forward(from, y, rows);
    layer.activate(y, rows_of(work.slopes, index, rows), rows);
    layer.add_residual(x, y, rows);
    if (index == 0) {
      for (std::size_t out = 0; out < skip_columns_.size(); ++out) {
        for (std::size_t row = 0; row < rows; ++row) y[row][out] += x[row][skip_columns_[out]];
      }
    }
    if (layer.rounding) kernels_->round_rows(*layer.rounding, y, rows, layer.outputs);
    x = y;
  }
  last_forward(x, outputs, work);
}

template <typename T>
void FittingNet<T>::backward(std::span<const double> grad_outputs, Rows<T> grad_input,
                             Work& work) const {
  const std::size_t width = last_bias_.size();
  const std::size_t rows = grad_outputs.size() / width;
  // The gradient by each layer's output takes the place of that output.
  const auto input_of = [&](std::size_t index) {
    return index == 0 ? grad_input : rows_of(work.outputs, index - 1, rows);
  };
  Rows<T> grad_y = input_of(hidden_.size());
  last_backward(grad_outputs, grad_y, work);

  for (std::size_t index = hidden_.size(); index-- > 0;) {
    const Hidden& layer = hidden_[index];
    const Rows<T> grad_sum = rows_of(work.slopes, index, rows);
    const Rows<T> grad_x = input_of(index);
    kernels_->scale_rows(grad_sum, grad_y, rows, layer.outputs);
    Rows<T> from = grad_sum;
    if (layer.matrices.size() > 1) {
      from = rows_in(work.between, rows, layer.matrices[0].outputs());
      layer.matrices[1].backward(grad_sum, from, rows);
    }
    layer.matrices[0].backward(from, grad_x, rows);
    if (layer.residual) {
      for (std::size_t first = 0; first < layer.outputs; first += layer.inputs)
        kernels_->add_rows(grad_x, grad_y.from_column(first), rows, layer.inputs);
    }
    if (index == 0) {
      for (std::size_t out = 0; out < skip_columns_.size(); ++out) {
        for (std::size_t row = 0; row < rows; ++row)
          grad_x[row][skip_columns_[out]] += grad_y[row][out];
      }
    }
    grad_y = grad_x;
  }
}

template <typename T>
double FittingNet<T>::operations() const {
  std::size_t count = 2 * last_inputs_ * last_bias_.size();
  for (const Hidden& layer : hidden_) {
    for (const PackedWeights<T>& matrix : layer.matrices)
      count += 4 * matrix.inputs() * matrix.outputs();
  }
  return static_cast<double>(count);
}

template <typename T>
std::size_t FittingNet<T>::bytes() const {
  std::size_t count = 0;
  for (const Hidden& layer : hidden_) {
    for (const PackedWeights<T>& matrix : layer.matrices) count += matrix.bytes();
  }
  return count;
}

template class FittingNet<float>;
template class FittingNet<double>;

}  // namespace dpsinter::cpu
