#include "engine/cpu/radial_sum.h"

#include <algorithm>
#include <array>

#include "model/radial.h"

namespace dpsinter::cpu {
namespace {

// A pair that reads the table by itself costs about this many times what one interval of moments
// costs one centre.
constexpr double single_pair_cost = 2;
// Pairs go through the embedding in runs that stay in the first-level cache.
constexpr std::size_t embedding_run = 24;

Switch switch_of(const SeABlock& block) {
  return {block.rcut_smth + block.switch_width, block.switch_width, block.protection};
}

// Row k of every centre's four.
template <typename T>
Rows<T> component(Rows<T> rows, std::size_t k) {
  return {rows[k], 4 * rows.stride};
}

}  // namespace

template <typename T>
RadialSum<T>::RadialSum(const Kernels<T>& kernels, const SeABlock& block, const TypePair& pair,
                        const PackedEmbedding<T>& embedding, const Spline* table)
    : kernels_(&kernels),
      block_(&block),
      pair_(&pair),
      embedding_(&embedding),
      table_(table != nullptr ? PackedTable<T>(kernels, *table) : PackedTable<T>()) {
  const RadialFunction function(block, pair);
  empty_slot_ =
      padded_row<T>(block.channels, [&](std::size_t m) { return function.empty_slot()[m]; });
}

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
  pairs.sparse.clear();
  pairs.beyond.clear();
  for (std::size_t j = 0; j < count; ++j) {
    const std::size_t interval = pairs.places[j].interval;
    if (interval < pairs.crowded) continue;
    (interval < intervals ? pairs.sparse : pairs.beyond).push_back(static_cast<std::uint32_t>(j));
  }
}

template <typename T>
template <typename Use>
void RadialSum<T>::for_single_pairs(const Pairs& pairs, bool slopes, Work& work, Use use) const {
  const std::size_t channels = block_->channels;
  const Rows<T> radial = rows_in(work.radial, 4, channels);
  for (const std::uint32_t j : pairs.sparse) {
    const TablePlace<T>& place = pairs.places[j];
    for (std::size_t part = 0; part < 2; ++part) {
      kernels_->polynomial(table_.coefficients(part, place.interval), table_.order(), channels,
                           place.t, place.scale, radial[part], slopes ? radial[2 + part] : nullptr);
    }
    use(j, radial);
  }

  const auto blend = [&](double p, const T* a, double q, const T* b, T* out) {
    kernels_->blend(static_cast<T>(p), a, static_cast<T>(q), b, channels, out);
  };
  const double by_s = 1 / pair_->scalar_std;
  const double f_scale = 1 / block_->normalization;
  const double g_scale = f_scale / pair_->vector_std;
  for (std::size_t first = 0; first < pairs.beyond.size(); first += embedding_run) {
    const std::size_t count = std::min(embedding_run, pairs.beyond.size() - first);
    std::array<double, embedding_run> x{};
    for (std::size_t i = 0; i < count; ++i)
      x[i] = (pairs.arrays.s[pairs.beyond[first + i]] - pair_->mean) * by_s;
    const Rows<T> embedded = embedding_->sample({x.data(), count}, slopes, work.embedding);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t j = pairs.beyond[first + i];
      const double s = pairs.arrays.s[j];
      const T* value = embedded[i];
      blend(x[i] * f_scale, value, -1, empty_slot_.data(), radial[0]);
      blend(s * g_scale, value, 0, value, radial[1]);
      if (slopes) {
        const T* slope = embedded[count + i];
        blend(by_s * f_scale, value, x[i] * by_s * f_scale, slope, radial[2]);
        blend(g_scale, value, s * by_s * g_scale, slope, radial[3]);
      }
      use(j, radial);
    }
  }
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
    for (std::size_t k = 0; k < 4; ++k) {
      Product<T> product =
          table_.matrix(k == 0 ? 0 : 1).product(moments.from_column(k), component(t, k), rows);
      product.depth = depth;
      product.interleaved = true;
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
    for (std::size_t k = 0; k < 4; ++k) {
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
