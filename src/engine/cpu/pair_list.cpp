#include "engine/cpu/pair_list.h"

#include <algorithm>

namespace dpsinter::cpu {

template <typename T>
void PairList<T>::clear() {
  size_ = 0;
  centres_.clear();
}

template <typename T>
void PairList<T>::add_centre(std::span<const Site> sites, std::uint32_t centre,
                             std::span<const Neighbor> neighbors) {
  if (const std::size_t needed = size_ + neighbors.size() + max_lanes; site_.size() < needed) {
    site_.resize(2 * needed);
    for (Buffer<T>* buffer : {&x_, &y_, &z_}) buffer->resize(2 * needed);
  }
  const Vec3 at = sites[centre].position;
  std::size_t j = size_;
  for (const Neighbor& neighbor : neighbors) {
    const Vec3 offset = add(sites[neighbor.site].position, at, -1);
    x_[j] = static_cast<T>(offset[0]);
    y_[j] = static_cast<T>(offset[1]);
    z_[j] = static_cast<T>(offset[2]);
    site_[j++] = neighbor.site;
  }
  size_ = j;
  centres_.push_back({centre, size_});
}

template <typename T>
PairArrays<T> PairList<T>::arrays() {
  // The lanes past the last pair compute too, and must not divide by zero.
  for (Buffer<T>* buffer : {&x_, &y_, &z_}) std::fill_n(&(*buffer)[size_], max_lanes, T{1});
  const Rows<T> rows = rows_in(derived_, 15, size_);
  return {.count = size_,
          .x = x_.data(),
          .y = y_.data(),
          .z = z_.data(),
          .s = rows[0],
          .s_slope = rows[1],
          .inverse_r = rows[2],
          .weight = rows[3],
          .by_value = rows[7],
          .by_slope = rows[11]};
}

template <typename T>
void PairList<T>::scatter(std::span<const Site> sites, SiteSums& sums) const {
  const bool atomic_virial = sums.atomic_virial();
  std::size_t j = 0;
  for (const Centre& centre : centres_) {
    Vec3 total{};
    for (; j < centre.end; ++j) {
      const Vec3 gradient = {x_[j], y_[j], z_[j]};
      total = add(total, gradient);
      double* sum = sums.at(site_[j]);
      for (int a = 0; a < 3; ++a) sum[a] -= gradient[a];
      if (!atomic_virial) continue;
      const Vec3 offset = add(sites[site_[j]].position, sites[centre.site].position, -1);
      for (int i = 0; i < 9; ++i) sum[3 + i] -= gradient[i / 3] * offset[i % 3];
    }
    double* sum = sums.at(centre.site);
    for (int a = 0; a < 3; ++a) sum[a] += total[a];
  }
}

template class PairList<float>;
template class PairList<double>;

}  // namespace dpsinter::cpu
