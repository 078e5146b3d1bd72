#include "engine/cuda/lone_pass.h"

namespace dpsinter::cuda {

std::size_t numbers_per_lone_term(const Block& block, bool trains) {
  std::size_t most = 0;
  for (const Embedding& embedding : block.embeddings) {
    if (const auto* network = std::get_if<Network>(&embedding))
      most = std::max(most, numbers_per_row(*network, trains));
  }
  return most + 16 + 5 * block.embedded();
}

template <typename T>
LonePass<T>::LonePass(Pool& pool, Weights<T>& weights, const Block& block,
                      std::pair<std::size_t, std::size_t> types, const Terms<T>& terms,
                      const LoneTerm<T>* lone, Index count)
    : pool_(&pool),
      weights_(&weights),
      block_(&block),
      centre_(types.first),
      neighbor_(types.second),
      terms_(terms),
      lone_(lone),
      count_(count) {
  embed();
  embedded_ = plain_;
  if (block.types.mode == TypeMode::strip) apply_gate();
  if (!block.projection.empty()) project();
}

template <typename T>
Sampled<T> LonePass<T>::samples(std::size_t columns) const {
  return {pool_->matrix<T>(count_, columns), pool_->matrix<T>(count_, columns)};
}

template <typename T>
template <typename Visit>
void LonePass<T>::for_each_type(Matrix<T> inputs, Visit visit) const {
  const auto width = static_cast<Index>(block_->types.width());
  if (neighbor_ < block_->ntypes) visit(inputs.some_columns(0, width), neighbor_ * width);
  if (block_->types.two_sided) visit(inputs.some_columns(width, width), centre_ * width);
}

template <typename T>
void LonePass<T>::fill_types(Matrix<T> inputs) const {
  for_each_type(inputs, [&](Matrix<T> columns, std::size_t offset) {
    fill_rows(pool_->device, weights_->of(block_->types.values) + offset, columns);
  });
}

template <typename T>
void LonePass<T>::add_type_gradient(Matrix<T> by_inputs) const {
  T* gradient = weights_->gradient_of(block_->types.values);
  if (gradient == nullptr) return;
  for_each_type(by_inputs, [&](Matrix<T> columns, std::size_t offset) {
    add_columns(pool_->device, columns, gradient + offset);
  });
}

template <typename T>
void LonePass<T>::embed() {
  const TypePair& pair = block_->pair(centre_, neighbor_ % block_->ntypes);
  const Embedding& embedding = block_->embeddings[pair.embedding.value()];
  if (const auto* spline = std::get_if<Spline>(&embedding)) {
    plain_ = samples(spline->channels());
    launch(
        pool_->device, plain_.value.size(),
        SampleSpline<T>{lone_, weights_->in_float64(spline->knots),
                        weights_->of(spline->coefficients), static_cast<Index>(spline->intervals()),
                        static_cast<Index>(spline->order()), plain_});
    return;
  }
  const Network& network = std::get<Network>(embedding);
  const Sampled<T> input{pool_->zeros<T>(count_, network.inputs()),
                         pool_->zeros<T>(count_, network.inputs())};
  launch(pool_->device, count_, SetVariable<T>{lone_, input});
  if (block_->types.mode == TypeMode::concat)
    fill_types(input.value.some_columns(1, input.value.columns - 1));
  NetPass<T>& net = net_.emplace(*pool_, *weights_, network);
  plain_.value = net.forward(input.value);
  plain_.slope = net.tangent(input.slope);
}

template <typename T>
void LonePass<T>::apply_gate() {
  const TypeEmbedding& types = block_->types;
  if (types.gate_table.empty()) {
    const Matrix<T> input = pool_->zeros<T>(1, types.inputs());
    fill_types(input);
    gate_ = gate_net_.emplace(*pool_, *weights_, types.gate_network).forward(input).data;
  } else {
    gate_ = weights_->of(types.gate_table) +
            (centre_ * (block_->ntypes + 1) + neighbor_) * block_->embedded();
  }
  embedded_ = samples(block_->embedded());
  launch(pool_->device, embedded_.value.size(), Gate<T>{lone_, gate_, plain_, embedded_});
}

template <typename T>
void LonePass<T>::project() {
  const Sampled<T> wide = std::exchange(embedded_, samples(block_->channels));
  const Index channels = embedded_.value.columns;
  const Matrix<T> projection{
      weights_->of(block_->projection) + centre_ * wide.value.columns * channels,
      wide.value.columns, channels, channels};
  multiply(pool_->device, wide.value, projection, embedded_.value);
  multiply(pool_->device, wide.slope, projection, embedded_.slope);
}

template <typename T>
void LonePass<T>::add_to(Components<T> sums, bool tangent) const {
  launch(pool_->device, count_, SumLone<T>{terms_, lone_, embedded_, sums, tangent});
}

template <typename T>
void LonePass<T>::spread(Components<T> by) const {
  launch(pool_->device, count_, SpreadLone<T>{terms_, lone_, embedded_, by});
}

// No position moves the gate's inputs, so its two middle passes are of zeros.
template <typename T>
void LonePass<T>::add_gate_gradient(Sampled<T> by) {
  const Matrix<T> by_gate = pool_->matrix<T>(count_, block_->channels);
  launch(pool_->device, by_gate.size(), GateBack<T>{lone_, gate_, plain_, by, by_gate});
  const Matrix<T> sum = pool_->zeros<T>(1, block_->channels);
  add_columns(pool_->device, by_gate, sum.data);
  NetPass<T>& net = gate_net_.value();
  net.backward(pool_->zeros<T>(1, block_->channels));
  net.tangent(pool_->zeros<T>(1, block_->types.inputs()));
  add_type_gradient(net.add_gradient(sum, /*to_input=*/true));
}

template <typename T>
void LonePass<T>::add_gradient(Components<T> by, Components<T> by_tangent) {
  const Sampled<T> seeds = samples(block_->channels);
  launch(pool_->device, count_, SeedLone<T>{terms_, lone_, by, by_tangent, seeds});
  if (gate_ != nullptr) add_gate_gradient(seeds);
  const bool takes_types = block_->types.mode == TypeMode::concat;
  NetPass<T>& net = net_.value();
  net.backward(seeds.slope);
  const Matrix<T> by_input = net.add_gradient(seeds.value, takes_types);
  if (takes_types) add_type_gradient(by_input.some_columns(1, by_input.columns - 1));
}

template class LonePass<float>;
template class LonePass<double>;

}  // namespace dpsinter::cuda
