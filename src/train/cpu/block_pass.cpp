#include "train/cpu/block_pass.h"

namespace dpsinter::train {

template <typename T>
void BlockPass<T>::begin(std::size_t type, const EdgeBatch<double>& batch) {
  batch_ = &batch;
  type_ = type;
  rows_ = 0;
  edges.clear();
  sums_.clear();
  moving_sums_.clear();
  of_pair_.clear();
  of_inert_.clear();
}

template <typename T>
void BlockPass<T>::add_centre(std::span<const Site> sites) {
  add_row(sites);
  ++rows_;
}

template <typename T>
std::size_t BlockPass<T>::count_of(std::size_t type) const {
  return std::ranges::binary_search(batch_->types(), type) ? batch_->of_type(type).count(rows_) : 0;
}

template <typename T>
std::span<const Edge> BlockPass<T>::add_edges(std::span<const Site> sites, std::size_t type) {
  const EdgeList<double>& list = batch_->of_type(type);
  for (std::size_t j = list.starts[rows_]; j < list.starts[rows_ + 1]; ++j)
    edges.push_back({static_cast<std::uint32_t>(rows_), sites[list.site[j]].atom, list.offset(j)});
  return std::span(edges).last(list.count(rows_));
}

// As in model/slots.h.
template <typename T>
auto BlockPass<T>::inert_slots() -> const std::vector<Inert>& {
  inert_.clear();
  std::size_t taken = 0;
  for (std::size_t type = 0; type < block_.ntypes; ++type) {
    const TypePair& pair = block_.pair(type_, type);
    if (!pair.embedding) continue;
    const std::size_t count = pair.exclusion == Exclusion::hidden ? 0 : count_of(type);
    const double fill = pair.exclusion == Exclusion::filled ? pair.mean : 0;
    if (count > 0 && !pair.interacts()) inert_.push_back({type, {fill, fill, fill, fill}, count});
    taken += count;
    if (block_.pooled() && type + 1 < block_.ntypes) continue;
    const std::size_t empty = block_.sel[block_.pooled() ? 0 : type] - std::exchange(taken, 0);
    const EnvironmentRow row = {-pair.mean / pair.scalar_std, 0, 0, 0};
    if (empty > 0) inert_.push_back({block_.pooled() ? block_.ntypes : type, row, empty});
  }
  return inert_;
}

template <typename T>
CurveSum<T>& BlockPass<T>::new_sum(Curve curve, std::size_t components) {
  if (pool_.size() == sums_.size()) pool_.emplace_back(*loaded_.kernels, *loaded_.wide_kernels);
  CurveSum<T>& sum = pool_[sums_.size()];
  sum.begin(std::move(curve), components);
  sums_.push_back(&sum);
  return sum;
}

template <typename T>
CurveSum<T>* BlockPass<T>::sum_of(std::size_t first, std::size_t second) {
  const auto [entry, is_new] = of_pair_.try_emplace({first, second});
  if (!is_new) return entry->second;
  if (std::optional<PairFunction> function = function_of(block_, first, second)) {
    const std::size_t components = function->parts.size() > 1 ? 4 : 1;
    entry->second = &new_sum({*std::move(function), first, second}, components);
    moving_sums_.push_back(entry->second);
  }
  return entry->second;
}

template <typename T>
CurveSum<T>& BlockPass<T>::sum_of(const Inert& slots, std::size_t components) {
  CurveSum<T>*& sum = of_inert_[{slots.type, slots.row[0]}];
  if (sum == nullptr) {
    sum = &new_sum({embedding_of(block_, type_, slots.type), type_, slots.type, slots.row[0]},
                   components);
  }
  return *sum;
}

template <typename T>
void BlockPass<T>::clear(Matrix<T> Signal<T>::*part) {
  (t_.*part).clear((axes_ == 0 ? 1 : 4) * rows_, block_.channels);
  if (&summed() != &t_) (summed().*part).clear(summed_rows(), block_.channels);
}

template <typename T>
void BlockPass<T>::forward(Signal<T>& input, std::size_t column) {
  const std::size_t channels = block_.channels;
  const std::size_t width = appends_type_ ? block_.types.width() : 0;
  clear(&Signal<T>::value);
  for (std::size_t row = 0; row < rows_ && !block_.background.empty(); ++row)
    std::copy_n(&block_.background.values[type_ * channels], channels, t_.value[row]);
  for (CurveSum<T>* sum : sums_) sum->forward(loaded_.embeddings, summed_rows(), summed());
  forward_to_moments();
  for (std::size_t row = 0; row < rows_; ++row) {
    T* out = input.value[row] + column;
    std::fill_n(out, block_.outputs(), T{0});
    const Rows<T> t = moments_in(t_.value, row);
    if (axes_ == 0) std::copy_n(t[0], channels, out);
    loaded_.kernels->add_outer(t, t, channels, axes_, out);
    std::copy_n(block_.types.values.values.data() + type_ * width, width, out + channels * axes_);
  }
}

template <typename T>
void BlockPass<T>::backward(const Signal<T>& input, std::size_t column) {
  clear(&Signal<T>::by);
  for (std::size_t row = 0; row < rows_; ++row) {
    const T* by = input.by[row] + column;
    if (axes_ == 0) std::copy_n(by, block_.channels, t_.by[row]);
    loaded_.kernels->add_outer_back(moments_in(t_.value, row), by, block_.channels, axes_,
                                    moments_in(t_.by, row));
  }
  backward_from_moments();
  for (CurveSum<T>* sum : moving_sums_) sum->backward(summed());
  collect();
}

template <typename T>
void BlockPass<T>::tangent(Signal<T>& input, std::size_t column) {
  clear(&Signal<T>::tangent);
  displace();
  for (CurveSum<T>* sum : moving_sums_) sum->tangent(summed());
  tangent_to_moments();
  for (std::size_t row = 0; row < rows_; ++row) {
    T* out = input.tangent[row] + column;
    std::fill_n(out, block_.outputs(), T{0});
    const Rows<T> t = moments_in(t_.value, row);
    const Rows<T> moved = moments_in(t_.tangent, row);
    if (axes_ == 0) std::copy_n(moved[0], block_.channels, out);
    loaded_.kernels->add_outer(t, moved, block_.channels, axes_, out);
    loaded_.kernels->add_outer(moved, t, block_.channels, axes_, out);
  }
}

template <typename T>
void BlockPass<T>::add_gradient(const Signal<T>& input, std::size_t column, Rows<double> by_vectors,
                                Gradient<T>& gradient) {
  if (!loaded_.trains && !loaded_.traces) return;
  const std::size_t channels = block_.channels;
  const std::size_t width = appends_type_ ? block_.types.width() : 0;
  clear(&Signal<T>::by_tangent);
  for (std::size_t row = 0; row < rows_; ++row) {
    const T* by_tangent = input.by_tangent[row] + column;
    const Rows<T> out = moments_in(t_.by_tangent, row);
    if (axes_ == 0) std::copy_n(by_tangent, channels, out[0]);
    for (std::size_t axis = 0; axis < 3 && by_vectors.data != nullptr; ++axis)
      std::copy_n(by_vectors[3 * row + axis], block_.vector_channels(), out[axis + 1]);
    loaded_.kernels->add_outer_back(moments_in(t_.value, row), by_tangent, channels, axes_, out);
    loaded_.kernels->add_outer_back(moments_in(t_.tangent, row), input.by[row] + column, channels,
                                    axes_, out);
    add_scaled<T>(&gradient.narrow[loaded_.embeddings.types_at + type_ * width],
                  by_tangent + channels * axes_, 1, width);
  }
  if (!loaded_.trains) return;
  gradient_from_moments(gradient);
  for (CurveSum<T>* sum : sums_) sum->add_gradient(summed(), gradient.wide.data());
}

template class BlockPass<float>;
template class BlockPass<double>;

}  // namespace dpsinter::train
