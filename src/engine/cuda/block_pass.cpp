#include "engine/cuda/block_pass.h"

#include <numeric>

namespace dpsinter::cuda {

template <typename T>
BlockPass<T>::BlockPass(Pool& pool, LoadedModel<T>& loaded, std::size_t block, std::size_t type,
                        Slots slots, Matrix<Vector<T>> vectors, Status* status)
    : pool_(&pool),
      loaded_(&loaded),
      block_(&loaded.model.blocks[block]),
      type_(type),
      curves_(&loaded.curves(block, type)),
      tables_(curves_->tables),
      rows_(vectors.rows),
      axes_(static_cast<Index>(axes_of(block_->family))),
      device_lone_counts_(pool.next().zeros<Index>(curves_->count)),
      moments_(components(curves_->scalar_coefficients.rows)) {
  tables_.terms.slots = slots;
  tables_.terms.vectors = vectors;
  pool.device.zero(moments_.matrix.data, moments_.matrix.size() * sizeof(T));
  launch(pool.device, rows_, SumMoments<T, false>{tables_, moments_, device_lone_counts_, status});
}

template <typename T>
Components<T> BlockPass<T>::components(std::size_t columns) const {
  return {pool_->matrix<T>((axes_ == 0 ? 1 : 4) * rows_, columns), rows_};
}

template <typename T>
Matrix<T> BlockPass<T>::products(Matrix<T> input) const {
  return input.some_columns(0, static_cast<Index>(block_->channels) * std::max<Index>(axes_, 1));
}

// The columns of the centre's type embedding, if any.
template <typename T>
Matrix<T> BlockPass<T>::appended(Matrix<T> input) const {
  return input.some_columns(products(input).columns, input.columns - products(input).columns);
}

template <typename T>
void BlockPass<T>::times_coefficients(Components<T> from, Components<T> to,
                                      Transposed transposed) const {
  multiply(pool_->device, from.matrix.some_rows(0, rows_), curves_->scalar_coefficients,
           to.matrix.some_rows(0, rows_), transposed);
  if (axes_ == 0) return;
  multiply(pool_->device, from.matrix.some_rows(rows_, 3 * rows_), curves_->vector_coefficients,
           to.matrix.some_rows(rows_, 3 * rows_), transposed);
}

template <typename T>
std::size_t BlockPass<T>::count_lone_terms() {
  lone_counts_ = download(pool_->device, device_lone_counts_, curves_->count);
  return std::accumulate(lone_counts_.begin(), lone_counts_.end(), std::size_t{0});
}

template <typename T>
void BlockPass<T>::list_lone_terms() {
  std::vector<Index> starts(lone_counts_.size() + 1);
  std::partial_sum(lone_counts_.begin(), lone_counts_.end(), starts.begin() + 1);
  if (starts.back() == 0) return;
  LoneTerm<T>* lone = pool_->next().room<LoneTerm<T>>(starts.back());
  const T inert_weight = block_->damping == Damping::none ? 1 : 0;
  launch(pool_->device, rows_,
         ListLone<T>{tables_, pool_->next().copy_of(starts), lone, inert_weight});
  for (std::size_t curve = 0; curve < lone_counts_.size(); ++curve) {
    if (lone_counts_[curve] == 0) continue;
    lone_.emplace_back(*pool_, loaded_->weights, *block_, types_of_curve(*block_, type_, curve),
                       tables_.terms, lone + starts[curve], lone_counts_[curve]);
  }
}

template <typename T>
void BlockPass<T>::forward(Matrix<T> input) {
  t_ = components(block_->channels);
  times_coefficients(moments_, t_, Transposed::neither);
  list_lone_terms();
  for (const LonePass<T>& lone : lone_) lone.add_to(t_, /*tangent=*/false);
  launch(pool_->device, products(input).size(), Describe<T>{t_, t_, axes_, false, products(input)});
  if (const Matrix<T> own = appended(input); own.columns > 0)
    fill_rows(pool_->device, loaded_->weights.of(block_->types.values) + type_ * own.columns, own);
}

// The moments have served, so their memory takes the gradient by them, and later their change.
template <typename T>
void BlockPass<T>::backward(Matrix<T> by_input) {
  by_input_ = by_input;
  by_t_ = components(block_->channels);
  launch(pool_->device, rows_ * t_.matrix.columns,
         DescribeBack<T>{t_, axes_, by_input, false, by_t_});
  for (const LonePass<T>& lone : lone_) lone.spread(by_t_);
  if (tables_.order == 0) return;
  times_coefficients(by_t_, moments_, Transposed::right);
  launch(pool_->device, rows_, SpreadMoments<T>{tables_, moments_});
}

template <typename T>
void BlockPass<T>::tangent(Matrix<T> input) {
  t_tangent_ = components(block_->channels);
  if (tables_.order == 0) {
    pool_->device.zero(t_tangent_.matrix.data, t_tangent_.matrix.size() * sizeof(T));
  } else {
    pool_->device.zero(moments_.matrix.data, moments_.matrix.size() * sizeof(T));
    launch(pool_->device, rows_, SumMoments<T, true>{tables_, moments_, nullptr, nullptr});
    times_coefficients(moments_, t_tangent_, Transposed::neither);
  }
  for (const LonePass<T>& lone : lone_) lone.add_to(t_tangent_, /*tangent=*/true);
  launch(pool_->device, products(input).size(),
         Describe<T>{t_tangent_, t_, axes_, true, products(input)});
}

template <typename T>
void BlockPass<T>::add_gradient(Matrix<T> by_input) {
  const Components<T> by_tangent = components(block_->channels);
  const Index count = rows_ * t_.matrix.columns;
  launch(pool_->device, count, DescribeBack<T>{t_, axes_, by_input, false, by_tangent});
  if (axes_ > 0)
    launch(pool_->device, count, DescribeBack<T>{t_tangent_, axes_, by_input_, true, by_tangent});
  for (LonePass<T>& lone : lone_) lone.add_gradient(by_t_, by_tangent);
  const Matrix<T> own = appended(by_input);
  if (T* gradient = loaded_->weights.gradient_of(block_->types.values))
    add_columns(pool_->device, own, gradient + type_ * own.columns);
}

template class BlockPass<float>;
template class BlockPass<double>;

}  // namespace dpsinter::cuda
