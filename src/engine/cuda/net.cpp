#include "engine/cuda/net.h"

namespace dpsinter::cuda {

std::size_t numbers_per_row(const Network& network, bool trains) {
  std::size_t numbers = 2 * network.inputs();
  for (const Layer& layer : network.layers)
    numbers += 4 * layer.outputs() + (layer.factor.empty() ? 0 : 2 * layer.weight.shape[0]);
  return trains ? 9 * numbers / 4 : numbers;
}

template <typename T>
Matrix<T> NetPass<T>::matrix_of(const Array& array, T* values) const {
  const auto columns = static_cast<Index>(array.shape[1]);
  return {values, static_cast<Index>(array.shape[0]), columns, columns};
}

template <typename T>
Neurons<T> NetPass<T>::neurons(std::size_t index) const {
  const Layer& layer = network_->layers[index];
  const bool biased = options_.last_bias || index + 1 < network_->layers.size();
  return {values_[index].sum, biased ? weights_->of(layer.bias) : nullptr,
          weights_->of(layer.timestep), layer.activation};
}

template <typename T>
Matrix<T> NetPass<T>::go_forward(Matrix<T> input, std::vector<Stage>& stages) {
  const bool is_tangent = &stages == &tangents_;
  stages.assign(network_->layers.size(), {});
  for (std::size_t index = 0; index < stages.size(); ++index) {
    const Layer& layer = network_->layers[index];
    Stage& stage = stages[index];
    stage.input = stage.between = input;
    if (!layer.factor.empty()) {
      stage.between = pool_->matrix<T>(input.rows, layer.weight.shape[0]);
      multiply(pool_->device, input, matrix_of(layer.factor, weights_->of(layer.factor)),
               stage.between);
    }
    stage.sum = pool_->matrix<T>(input.rows, layer.outputs());
    stage.output = pool_->matrix<T>(input.rows, layer.outputs());
    multiply(pool_->device, stage.between, matrix_of(layer.weight, weights_->of(layer.weight)),
             stage.sum);
    LayerForward<T> kernel{neurons(index), is_tangent ? stage.sum : Matrix<T>(),
                           layer.residual ? input : Matrix<T>(), stage.output};
    if (const auto& rounding = layer.rounding; rounding && options_.rounds && !is_tangent) {
      kernel.rounding = static_cast<T>(rounding->step);
      kernel.least = static_cast<T>(rounding->least);
      kernel.most = static_cast<T>(rounding->most);
    }
    launch(pool_->device, stage.output.size(), kernel);
    input = stage.output;
  }
  return input;
}

template <typename T>
Matrix<T> NetPass<T>::forward(Matrix<T> input) {
  return go_forward(input, values_);
}

template <typename T>
Matrix<T> NetPass<T>::tangent(Matrix<T> input) {
  return go_forward(input, tangents_);
}

template <typename T>
auto NetPass<T>::go_back(std::size_t index, Matrix<T> by_output, bool last_pass, bool to_input)
    -> Stage {
  Device& device = pool_->device;
  const Layer& layer = network_->layers[index];
  const Index rows = by_output.rows;
  Stage by{.sum = pool_->matrix<T>(rows, layer.outputs()), .output = by_output};
  if (to_input) by.input = pool_->matrix<T>(rows, layer.inputs());
  LayerBack<T> kernel{neurons(index), by_output, by.sum, layer.residual ? by.input : Matrix<T>()};
  T* by_timestep = last_pass ? weights_->gradient_of(layer.timestep) : nullptr;
  if (last_pass) {
    kernel.sum_tangent = tangents_[index].sum;
    kernel.first_by = by_[index].output;
  }
  if (by_timestep != nullptr) kernel.by_timestep = pool_->matrix<T>(rows, layer.outputs());
  launch(device, by.sum.size(), kernel);
  add_columns(device, kernel.by_timestep, by_timestep);

  by.between = by.sum;
  if (!layer.factor.empty()) {
    by.between = pool_->matrix<T>(rows, layer.weight.shape[0]);
    multiply(device, by.sum, matrix_of(layer.weight, weights_->of(layer.weight)), by.between,
             Transposed::right);
  }
  if (to_input) {
    multiply(device, by.between, matrix_of(layer.entry(), weights_->of(layer.entry())), by.input,
             Transposed::right, layer.residual);
  }
  return by;
}

template <typename T>
Matrix<T> NetPass<T>::backward(Matrix<T> by_output) {
  by_.resize(values_.size());
  for (std::size_t index = by_.size(); index-- > 0;) {
    by_[index] = go_back(index, by_output, /*last_pass=*/false, /*to_input=*/true);
    by_output = by_[index].input;
  }
  return by_output;
}

template <typename T>
void NetPass<T>::add_product(const Array& weight, Matrix<T> left, Matrix<T> right) const {
  if (T* gradient = weights_->gradient_of(weight))
    multiply(pool_->device, left, right, matrix_of(weight, gradient), Transposed::left, true);
}

template <typename T>
Matrix<T> NetPass<T>::add_gradient(Matrix<T> by_output, bool to_input) {
  for (std::size_t index = by_.size(); index-- > 0;) {
    const Layer& layer = network_->layers[index];
    const Stage by = go_back(index, by_output, /*last_pass=*/true, index > 0 || to_input);
    add_columns(pool_->device, by.sum, weights_->gradient_of(layer.bias));
    add_product(layer.weight, values_[index].between, by.sum);
    add_product(layer.weight, tangents_[index].between, by_[index].sum);
    add_product(layer.factor, values_[index].input, by.between);
    add_product(layer.factor, tangents_[index].input, by_[index].between);
    by_output = by.input;
  }
  return by_output;
}

template class NetPass<float>;
template class NetPass<double>;

}  // namespace dpsinter::cuda
