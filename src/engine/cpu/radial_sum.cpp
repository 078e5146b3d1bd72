#include "engine/cpu/radial_sum.h"

#include <algorithm>

#include "model/radial.h"

namespace dpsinter::cpu {
namespace {

// A pair that reads the table by itself costs about this many times what one interval of moments
// costs one centre.
constexpr double single_pair_cost = 2;

Switch switch_of(const Block& block) {
  return {block.rcut_smth + block.switch_width, block.switch_width, block.protection,
          tabulated_by_depth(block) ? block.rcut : 0};
}

// Row k of every centre's four.
template <typename T>
Rows<T> component(Rows<T> rows, std::size_t k) {
  return {rows[k], 4 * rows.stride};
}

}  // namespace

template <typename T>
void RadialSum<T>::choose_ways(Pairs& pairs, std::size_t rows, Work& work) const {
  const std::size_t count = pairs.list.size();
  const std::size_t intervals = table_.intervals();
  if (pairs.places.size() < count) pairs.places.resize(2 * count);
  // Four interleaved histograms, because most pairs fall in the same few intervals.
  work.counts.assign(4 * (intervals + 1), 0);
  for (std::size_t row = 0, j = 0; row < rows; ++row) {
    for (const std::size_t end = pairs.list.row_end(row); j < end; ++j) {
      TablePlace<T>& place = pairs.places[j];
      table_.locate(pairs.arrays.s[j], place);
      place.row = static_cast<std::uint32_t>(row);
      ++work.counts[4 * place.interval + j % 4];
    }
  }

  pairs.crowded = 0;
  double best_saving = 0;
  for (std::size_t interval = 0, held = 0; interval < intervals; ++interval) {
    for (std::size_t part = 0; part < 4; ++part) held += work.counts[4 * interval + part];
    const double saving =
        single_pair_cost * static_cast<double>(held) - static_cast<double>((interval + 1) * rows);
    if (saving > best_saving) {
      best_saving = saving;
      pairs.crowded = interval + 1;
    }
  }
  // With no branch, since these come at random among the rest.
  work.single.resize(std::max(work.single.size(), count));
  std::uint32_t* single = work.single.data();
  const TablePlace<T>* places = pairs.places.data();
  for (std::size_t j = 0, crowded = pairs.crowded; j < count; ++j) {
    *single = static_cast<std::uint32_t>(j);
    single += places[j].interval >= crowded ? 1 : 0;
  }
  pairs.sparse.clear();
  pairs.beyond.clear();
  for (const std::uint32_t j : std::span(work.single.data(), single))
    (places[j].interval < intervals ? pairs.sparse : pairs.beyond).push_back(j);
}

template <typename T>
template <typename Use>
void RadialSum<T>::for_single_pairs(const Pairs& pairs, bool slopes, Work& work, Use use) const {
  for (const std::uint32_t j : pairs.sparse)
    use(j, function_.from_table(pairs.places[j], slopes, work.function));
  function_.from_embedding(
      pairs.beyond.size(), [&](std::size_t i) { return pairs.arrays.s[pairs.beyond[i]]; }, slopes,
      work.function, [&](std::size_t i, Rows<T> radial) { use(pairs.beyond[i], radial); });
}

template <typename T>
void RadialSum<T>::forward(Pairs& pairs, std::size_t rows, Rows<T> t, Work& work) const {
  pairs.arrays = pairs.list.arrays();
  kernels_->geometry(pairs.arrays, switch_of(*block_));
  choose_ways(pairs, rows, work);

  if (const std::size_t depth = pairs.crowded * table_.order(); depth > 0) {
    const Rows<T> moments = rows_in(work.moments, rows, 4 * depth);
    std::fill_n(moments.data, rows * moments.stride, T{0});
    kernels_->add_moments(pairs.arrays, pairs.places.data(), pairs.crowded, table_.order(),
                          moments);
    for (std::size_t k = 0; k < components(); ++k) {
      Product<T> product =
          table_.matrix(k == 0 ? 0 : 1).product(moments.from_column(k), component(t, k), rows);
      product.depth = depth;
      product.layout = Layout::interleaved;
      product.accumulate = true;
      kernels_->multiply(product);
    }
  }
  for_single_pairs(pairs, false, work, [&](std::size_t j, Rows<T> radial) {
    kernels_->add_pair(radial[0], radial[1], pairs.arrays.weight + 4 * j, block_->channels,
                       t.from_row(4 * pairs.places[j].row));
  });
}

template <typename T>
void RadialSum<T>::backward(Pairs& pairs, std::size_t rows, Rows<T> by_t, Work& work) const {
  if (const std::size_t depth = pairs.crowded * table_.order(); depth > 0) {
    const Rows<T> apart = rows_in(work.by_moment, 4 * rows, depth);
    if (components() == 1) std::fill_n(apart.data, 4 * rows * apart.stride, T{0});
    for (std::size_t k = 0; k < components(); ++k) {
      Product<T> product =
          table_.transposed(k == 0 ? 0 : 1).product(component(by_t, k), component(apart, k), rows);
      product.columns = depth;
      kernels_->multiply(product);
    }
    const Rows<T> together = rows_in(work.moments, rows, 4 * round_up(depth, max_lanes));
    for (std::size_t row = 0; row < rows; ++row) {
      kernels_->interleave(apart.from_row(4 * row), depth, together[row]);
    }
    kernels_->read_moments(pairs.arrays, pairs.places.data(), pairs.crowded, table_.order(),
                           together);
  }
  for_single_pairs(pairs, true, work, [&](std::size_t j, Rows<T> radial) {
    const Rows<T> by = by_t.from_row(4 * pairs.places[j].row);
    kernels_->read_pair(radial[0], radial[1], by, block_->channels, pairs.arrays.by_value + 4 * j);
    kernels_->read_pair(radial[2], radial[3], by, block_->channels, pairs.arrays.by_slope + 4 * j);
  });
  kernels_->gradient(pairs.arrays, switch_of(*block_));
}

template class RadialSum<float>;
template class RadialSum<double>;

}  // namespace dpsinter::cpu
