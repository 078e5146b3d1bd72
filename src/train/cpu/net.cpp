#include "train/cpu/net.h"

namespace dpsinter::train {
namespace {

// out = a · b · c, where c may be null for ones.
template <typename T>
void multiply_rows(T* __restrict out, const T* a, const T* b, const T* c, std::size_t count) {
  for (std::size_t i = 0; i < count && c == nullptr; ++i) out[i] = a[i] * b[i];
  for (std::size_t i = 0; i < count && c != nullptr; ++i) out[i] = a[i] * b[i] * c[i];
}

template <typename T>
void skip_forward(const Layer& layer, const Matrix<T>& in, Matrix<T>& out) {
  for (std::size_t first = 0; layer.residual && first < layer.outputs(); first += layer.inputs()) {
    for (std::size_t row = 0; row < in.rows(); ++row)
      add_scaled<T>(out[row] + first, in[row], 1, layer.inputs());
  }
}

template <typename T>
void skip_back(const Layer& layer, Matrix<T>& in, const Matrix<T>& out) {
  for (std::size_t first = 0; layer.residual && first < layer.outputs(); first += layer.inputs()) {
    for (std::size_t row = 0; row < in.rows(); ++row)
      add_scaled<T>(in[row], out[row] + first, 1, layer.inputs());
  }
}

}  // namespace

template <typename T>
void LoadedLayer<T>::load(const Kernels<T>& kernels, const Layer& source, const Layout& layout,
                          T* weights) {
  layer = &source;
  weight_at = layout.offset(source.weight);
  bias_at = layout.offset(source.bias);
  step_at = source.timestep.empty() ? 0 : layout.offset(source.timestep);
  trains =
      layout.trains(source.weight) || layout.trains(source.bias) || layout.trains(source.timestep);
  const Rows<T> rows{weights + weight_at, source.outputs()};
  matrix.repack(kernels, rows, source.inputs(), source.outputs(), false);
  transposed.repack(kernels, rows, source.outputs(), source.inputs(), true);
  bias = cpu::padded_row<T>(source.outputs(), [&](std::size_t i) { return weights[bias_at + i]; });
  step = cpu::padded_row<T>(source.outputs(), [&](std::size_t i) {
    return source.timestep.empty() ? 1 : weights[step_at + i];
  });
}

template <typename T>
void NetPass<T>::begin(const LoadedNet<T>& net, std::size_t rows) {
  net_ = &net;
  rows_ = rows;
  if (stages_.size() <= net.layers.size()) stages_.resize(net.layers.size() + 1);
  input().value.clear(rows, net.layers.front().layer->inputs());
  input().tangent.clear(rows, input().value.columns());
  output().by.clear(rows, net.layers.back().layer->outputs());
  output().by_tangent.clear(rows, output().by.columns());
}

template <typename T>
void NetPass<T>::apply(const cpu::PackedMatrix<T>& matrix, const Matrix<T>& from, Matrix<T>& to,
                       std::size_t columns) const {
  to.resize(rows_, columns);
  for (std::size_t first = 0; first < rows_; first += 256) {
    multiplier_.kernels().multiply(matrix.product(from.view().from_row(first),
                                                  to.view().from_row(first),
                                                  std::min<std::size_t>(256, rows_ - first)));
  }
}

template <typename T>
void NetPass<T>::forward() {
  for (std::size_t index = 0; index < net_->layers.size(); ++index) {
    const LoadedLayer<T>& loaded = net_->layers[index];
    const std::size_t width = loaded.layer->outputs();
    Stage& stage = stages_[index];
    Matrix<T>& out = stages_[index + 1].input.value;
    apply(loaded.matrix, stage.input.value, stage.active, width);
    for (Matrix<T>* matrix : {&stage.slope, &stage.curvature, &out}) matrix->resize(rows_, width);
    multiplier_.kernels().activate_twice(loaded.layer->activation, loaded.bias.data(),
                                         stage.active.view(), stage.slope.view(),
                                         stage.curvature.view(), rows_, width);
    for (std::size_t row = 0; row < rows_; ++row)
      multiply_rows<T>(out[row], stage.active[row], loaded.step.data(), nullptr, width);
    skip_forward(*loaded.layer, stage.input.value, out);
  }
}

template <typename T>
void NetPass<T>::backward() {
  for (std::size_t index = net_->layers.size(); index-- > 0;) {
    const LoadedLayer<T>& loaded = net_->layers[index];
    const std::size_t width = loaded.layer->outputs();
    Stage& stage = stages_[index];
    const Matrix<T>& by_out = stages_[index + 1].input.by;
    stage.by_sum.resize(rows_, width);
    for (std::size_t row = 0; row < rows_; ++row)
      multiply_rows(stage.by_sum[row], by_out[row], stage.slope[row], loaded.step.data(), width);
    apply(loaded.transposed, stage.by_sum, stage.input.by, loaded.layer->inputs());
    skip_back(*loaded.layer, stage.input.by, by_out);
  }
}

template <typename T>
void NetPass<T>::tangent() {
  for (std::size_t index = 0; index < net_->layers.size(); ++index) {
    const LoadedLayer<T>& loaded = net_->layers[index];
    const std::size_t width = loaded.layer->outputs();
    Stage& stage = stages_[index];
    Matrix<T>& out = stages_[index + 1].input.tangent;
    apply(loaded.matrix, stage.input.tangent, stage.sum_tangent, width);
    out.resize(rows_, width);
    for (std::size_t row = 0; row < rows_; ++row)
      multiply_rows(out[row], stage.sum_tangent[row], stage.slope[row], loaded.step.data(), width);
    skip_forward(*loaded.layer, stage.input.tangent, out);
  }
}

// Also sets by_sum_tangent_.
template <typename T>
void NetPass<T>::add_vector_gradients(std::size_t index, T* gradient) {
  const LoadedLayer<T>& loaded = net_->layers[index];
  const std::size_t width = loaded.layer->outputs();
  const Stage& stage = stages_[index];
  const Signal<T>& out = stages_[index + 1].input;
  const T* step = loaded.step.data();
  by_sum_tangent_.resize(rows_, width);
  for (std::size_t row = 0; row < rows_; ++row) {
    const T* by = out.by[row];
    const T* by_tangent = out.by_tangent[row];
    const T* active = stage.active[row];
    const T* slope = stage.slope[row];
    const T* curvature = stage.curvature[row];
    const T* moved = stage.sum_tangent[row];
    T* by_sum = by_sum_tangent_[row];
#pragma omp simd
    for (std::size_t i = 0; i < width; ++i)
      by_sum[i] = step[i] * (by_tangent[i] * slope[i] + by[i] * curvature[i] * moved[i]);
    add_scaled<T>(gradient + loaded.bias_at, by_sum, 1, width);
    if (loaded.layer->timestep.empty()) continue;
    T* by_step = gradient + loaded.step_at;
#pragma omp simd
    for (std::size_t i = 0; i < width; ++i)
      by_step[i] += by_tangent[i] * active[i] + by[i] * slope[i] * moved[i];
  }
}

template <typename T>
void NetPass<T>::add_gradient(T* gradient, bool to_input) {
  for (std::size_t index = net_->layers.size(); index-- > 0;) {
    const LoadedLayer<T>& loaded = net_->layers[index];
    const Layer& layer = *loaded.layer;
    Stage& stage = stages_[index];
    add_vector_gradients(index, gradient);
    if (loaded.trains) {
      const Rows<T> by_weight{gradient + loaded.weight_at, layer.outputs()};
      const Extent extent{layer.inputs(), rows_, layer.outputs()};
      multiplier_.add_two({stage.input.value.view(), stage.input.tangent.view()},
                          {by_sum_tangent_.view(), stage.by_sum.view()}, by_weight, extent);
    }
    if (index == 0 && !to_input) break;
    apply(loaded.transposed, by_sum_tangent_, stage.input.by_tangent, layer.inputs());
    skip_back(layer, stage.input.by_tangent, stages_[index + 1].input.by_tangent);
  }
}

template struct LoadedLayer<float>;
template struct LoadedLayer<double>;
template class NetPass<float>;
template class NetPass<double>;

}  // namespace dpsinter::train
