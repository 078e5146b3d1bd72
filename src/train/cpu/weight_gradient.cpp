#include "train/cpu/weight_gradient.h"

namespace dpsinter::train {
namespace {

constexpr std::size_t band_rows = 48;
// The rows of `a` are pages apart, so the CPU does not foresee them. They are fetched this early.
constexpr std::size_t rows_ahead = 12;

template <typename T>
void prefetch_band(const T* row) {
  constexpr std::size_t line = 64 / sizeof(T);
  for (std::size_t i = 0; i < band_rows; i += line) __builtin_prefetch(row + i);
}

}  // namespace

template <typename T>
void WeightTerm<T>::set(const Kernels<T>& kernels, const std::array<Rows<T>, 2>& a,
                        const std::array<Rows<T>, 2>& b, Extent extent, std::size_t at,
                        bool narrow) {
  kernels_ = &kernels;
  a_ = a;
  extent_ = extent;
  at_ = at;
  narrow_ = narrow && kernels.multiplies_pairs();
  if (!narrow_) {
    for (std::size_t i = 0; i < 2; ++i)
      b_[i].repack(kernels, b[i], extent.depth, extent.columns, false);
    return;
  }
  pairs_.resize(extent.depth, extent.columns);
  for (std::size_t k = 0; k < extent.depth; ++k)
    kernels.pair_up(b[0][k], b[1][k], extent.columns, pairs_[k]);
  b_[0].repack(kernels, pairs_.view(), extent.depth, extent.columns, false);
}

// A compact copy of a few columns of `a` stays in cache, where rows that are pages apart do not.
template <typename T>
void WeightTerm<T>::multiply(std::size_t first, std::size_t count, Rows<T> out, bool adds,
                             Buffer<T>& scratch) const {
  const Rows<T> copy = cpu::rows_in(scratch, extent_.depth, band_rows);
  for (std::size_t i = 0; i < (narrow_ ? 1 : 2); ++i) {
    for (std::size_t k = 0; k < extent_.depth; ++k) {
      const std::size_t later = std::min(k + rows_ahead, extent_.depth - 1);
      prefetch_band(a_[i][later] + first);
      if (narrow_) {
        prefetch_band(a_[1][later] + first);
        kernels_->pair_up(a_[0][k] + first, a_[1][k] + first, count, copy[k]);
      } else {
        std::copy_n(a_[i][k] + first, count, copy[k]);
      }
    }
    cpu::Product<T> product = b_[i].product(copy, out, count);
    product.layout = narrow_ ? cpu::Layout::transposed_pairs : cpu::Layout::transposed;
    product.accumulate = adds || i > 0;
    kernels_->multiply(product);
  }
}

template <typename T>
void WeightBand<T>::add_to(T* gradient, Scratch& scratch) const {
  const Extent extent = terms[0]->extent();
  const std::size_t count = std::min(band_rows, extent.rows - first);
  T* const out = gradient + terms[0]->at() + first * extent.columns;
  // A product writes whole vectors, so only rows that are made of those can take it directly.
  const bool is_direct = extent.columns % cpu::max_lanes == 0;
  const Rows<T> sum =
      is_direct ? Rows<T>{out, extent.columns} : cpu::rows_in(scratch.sum, count, extent.columns);
  for (std::size_t i = 0; i < terms.size(); ++i)
    terms[i]->multiply(first, count, sum, is_direct || i > 0, scratch.factor);
  for (std::size_t row = 0; row < (is_direct ? 0 : count); ++row)
    add_scaled<T>(out + row * extent.columns, sum[row], 1, extent.columns);
}

template <typename T>
std::vector<WeightBand<T>> bands_of(std::vector<const WeightTerm<T>*>& terms) {
  std::ranges::stable_sort(terms, {}, &WeightTerm<T>::at);
  std::vector<WeightBand<T>> bands;
  for (auto begin = terms.cbegin(); begin != terms.cend();) {
    const auto end =
        std::ranges::upper_bound(begin, terms.cend(), (*begin)->at(), {}, &WeightTerm<T>::at);
    for (std::size_t first = 0; first < (*begin)->extent().rows; first += band_rows)
      bands.push_back({{begin, end}, first});
    begin = end;
  }
  return bands;
}

template class WeightTerm<float>;
template class WeightTerm<double>;
template struct WeightBand<float>;
template struct WeightBand<double>;
template std::vector<WeightBand<float>> bands_of(std::vector<const WeightTerm<float>*>&);
template std::vector<WeightBand<double>> bands_of(std::vector<const WeightTerm<double>*>&);

}  // namespace dpsinter::train
