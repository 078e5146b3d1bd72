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
  const std::size_t rank = source.weight.shape[0];
  matrix.repack(kernels, rows, rank, source.outputs(), false);
  transposed.repack(kernels, rows, source.outputs(), rank, true);
  factor_trains = layout.trains(source.factor);
  if (!source.factor.empty()) {
    factor_at = layout.offset(source.factor);
    factor.repack(kernels, {weights + factor_at, rank}, source.inputs(), rank, false);
    factor_transposed.repack(kernels, {weights + factor_at, rank}, rank, source.inputs(), true);
  }
  bias = cpu::padded_row<T>(source.outputs(), [&](std::size_t i) { return weights[bias_at + i]; });
  step = cpu::padded_row<T>(source.outputs(), [&](std::size_t i) {
    return source.timestep.empty() ? 1 : weights[step_at + i];
  });
}

template <typename T>
void NetPass<T>::begin(const LoadedNet<T>& net, std::size_t rows, std::size_t filled) {
  net_ = &net;
  rows_ = rows;
  if (stages_.size() <= net.layers.size()) stages_.resize(net.layers.size() + 1);
  for (Matrix<T>* part : {&input().value, &input().tangent}) {
    part->resize(rows, net.layers.front().layer->inputs());
    std::fill((*part)[filled], (*part)[rows], T{0});
  }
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
void NetPass<T>::times_weights(std::size_t index, Matrix<T> Signal<T>::*part, Matrix<T>& sum) {
  const LoadedLayer<T>& loaded = net_->layers[index];
  Stage& stage = stages_[index];
  const bool factored = !loaded.layer->factor.empty();
  if (factored)
    apply(loaded.factor, stage.input.*part, stage.between.*part, loaded.layer->weight.shape[0]);
  apply(loaded.matrix, (factored ? stage.between : stage.input).*part, sum,
        loaded.layer->outputs());
}

template <typename T>
void NetPass<T>::times_transposed(std::size_t index, const Matrix<T>& sum,
                                  Matrix<T> Signal<T>::*part, bool to_input) {
  const LoadedLayer<T>& loaded = net_->layers[index];
  const Layer& layer = *loaded.layer;
  Stage& stage = stages_[index];
  const bool factored = !layer.factor.empty();
  if (factored && (to_input || loaded.factor_trains))
    apply(loaded.transposed, sum, stage.between.*part, layer.weight.shape[0]);
  if (!to_input) return;
  apply(factored ? loaded.factor_transposed : loaded.transposed,
        factored ? stage.between.*part : sum, stage.input.*part, layer.inputs());
  skip_back(layer, stage.input.*part, stages_[index + 1].input.*part);
}

template <typename T>
void NetPass<T>::forward() {
  for (std::size_t index = 0; index < net_->layers.size(); ++index) {
    const LoadedLayer<T>& loaded = net_->layers[index];
    const std::size_t width = loaded.layer->outputs();
    Stage& stage = stages_[index];
    Matrix<T>& out = stages_[index + 1].input.value;
    times_weights(index, &Signal<T>::value, stage.active);
    if (keeps_sums_) {
      stage.sum.resize(rows_, width);
      std::copy_n(stage.active[0], rows_ * stage.active.view().stride, stage.sum[0]);
    }
    for (Matrix<T>* matrix : {&stage.slope, &stage.curvature, &out}) matrix->resize(rows_, width);
    multiplier_.kernels().activate_twice(loaded.layer->activation, loaded.bias.data(),
                                         stage.active.view(), stage.slope.view(),
                                         stage.curvature.view(), rows_, width);
    for (std::size_t row = 0; row < rows_; ++row)
      multiply_rows<T>(out[row], stage.active[row], loaded.step.data(), nullptr, width);
    skip_forward(*loaded.layer, stage.input.value, out);
    if (const auto& rounding = loaded.layer->rounding; rounding && net_->rounds)
      multiplier_.kernels().round_rows(*rounding, out.view(), rows_, width);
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
    times_transposed(index, stage.by_sum, &Signal<T>::by);
  }
}

template <typename T>
void NetPass<T>::tangent() {
  for (std::size_t index = 0; index < net_->layers.size(); ++index) {
    const LoadedLayer<T>& loaded = net_->layers[index];
    const std::size_t width = loaded.layer->outputs();
    Stage& stage = stages_[index];
    Matrix<T>& out = stages_[index + 1].input.tangent;
    times_weights(index, &Signal<T>::tangent, stage.sum_tangent);
    out.resize(rows_, width);
    for (std::size_t row = 0; row < rows_; ++row)
      multiply_rows(out[row], stage.sum_tangent[row], stage.slope[row], loaded.step.data(), width);
    skip_forward(*loaded.layer, stage.input.tangent, out);
  }
}

// Also sets the stage's by_sum_tangent.
template <typename T>
void NetPass<T>::add_vector_gradients(std::size_t index, T* gradient) {
  const LoadedLayer<T>& loaded = net_->layers[index];
  const std::size_t width = loaded.layer->outputs();
  Stage& stage = stages_[index];
  const Signal<T>& out = stages_[index + 1].input;
  const T* step = loaded.step.data();
  stage.by_sum_tangent.resize(rows_, width);
  for (std::size_t row = 0; row < rows_; ++row) {
    const T* by = out.by[row];
    const T* by_tangent = out.by_tangent[row];
    const T* active = stage.active[row];
    const T* slope = stage.slope[row];
    const T* curvature = stage.curvature[row];
    const T* moved = stage.sum_tangent[row];
    T* by_sum = stage.by_sum_tangent[row];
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
  std::vector<const WeightTerm<T>*> terms;
  add_gradient(gradient, to_input, terms);
  for (const WeightBand<T>& band : bands_of(terms)) band.add_to(gradient, scratch_);
}

template <typename T>
void NetPass<T>::add_gradient(T* gradient, bool to_input,
                              std::vector<const WeightTerm<T>*>& terms) {
  for (std::size_t index = net_->layers.size(); index-- > 0;) {
    const LoadedLayer<T>& loaded = net_->layers[index];
    const Layer& layer = *loaded.layer;
    Stage& stage = stages_[index];
    add_vector_gradients(index, gradient);
    times_transposed(index, stage.by_sum_tangent, &Signal<T>::by_tangent, index > 0 || to_input);
    const std::size_t rank = layer.weight.shape[0];
    const Signal<T>& before = layer.factor.empty() ? stage.input : stage.between;
    if (loaded.trains) {
      stage.weight_term.set(multiplier_.kernels(), {before.value.view(), before.tangent.view()},
                            {stage.by_sum_tangent.view(), stage.by_sum.view()},
                            {rank, rows_, layer.outputs()}, loaded.weight_at,
                            net_->narrow_gradient);
      terms.push_back(&stage.weight_term);
    }
    if (loaded.factor_trains) {
      stage.factor_term.set(multiplier_.kernels(),
                            {stage.input.value.view(), stage.input.tangent.view()},
                            {before.by_tangent.view(), before.by.view()},
                            {layer.inputs(), rows_, rank}, loaded.factor_at, net_->narrow_gradient);
      terms.push_back(&stage.factor_term);
    }
  }
}

template struct LoadedLayer<float>;
template struct LoadedLayer<double>;
template class NetPass<float>;
template class NetPass<double>;

}  // namespace dpsinter::train
