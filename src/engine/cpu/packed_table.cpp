#include "engine/cpu/packed_table.h"

#include <cmath>

namespace dpsinter::cpu {
namespace {

// A lone edge takes about this many cycles in calls and lists, however few channels there are.
constexpr double lone_edge_cycles = 150;

}  // namespace

template <typename T>
PackedTable<T>::PackedTable(const Kernels<T>& kernels, const Spline* spline, std::size_t channels,
                            TableUse use)
    : intervals_(spline != nullptr ? spline->intervals() : 0),
      order_(spline != nullptr ? round_up(spline->order(), 4) : 4),
      channels_(channels),
      stride_(row_stride(channels)),
      starts_(row_stride(intervals_ + 1), std::numeric_limits<T>::infinity()),
      middles_(starts_.size()),
      scales_(starts_.size()) {
  starts_[0] = 0;
  for (std::size_t i = 0; i < intervals_; ++i) {
    const double start = spline->knots[i];
    const double end = spline->knots[i + 1];
    starts_[i + 1] = static_cast<T>(end);
    middles_[i] = static_cast<T>((start + end) / 2);
    scales_[i] = static_cast<T>(2 / (end - start));
  }
  if (use == TableUse::points) guess_intervals();
  if (spline == nullptr) return;

  const std::size_t parts = spline->channels() / channels;
  for (std::size_t part = 0; part < parts; ++part) {
    const Rows<T> rows = rows_in(rows_[part], intervals_ * order_, channels);
    for (std::size_t row = 0; row < intervals_ * spline->order(); ++row) {
      std::copy_n(&spline->coefficients.values[(parts * row + part) * channels], channels,
                  rows[row / spline->order() * order_ + row % spline->order()]);
    }
  }
  if (use == TableUse::moments) pack_pieces(kernels, parts);
}

template <typename T>
void PackedTable<T>::guess_intervals() {
  first_guess_.resize(buckets);
  std::uint16_t interval = 0;
  for (std::int32_t bucket = 1; bucket < buckets; ++bucket) {
    // A float64 just under a bucket's start can round up into the bucket.
    const float start =
        std::nextafter(std::bit_cast<float>((bucket + first_bucket) << bucket_shift), 0.0F);
    while (start >= starts_[interval + 1]) ++interval;
    first_guess_[bucket] = interval;
  }
}

template <typename T>
void PackedTable<T>::pack_pieces(const Kernels<T>& kernels, std::size_t parts) {
  const std::size_t powers = kernels.piece_size() / 4;
  pieces_.resize(intervals_ * order_ * 4 * channels_);
  T* out = pieces_.data();
  for (std::size_t first = 0; first < intervals_ * order_; first += powers) {
    for (std::size_t m = 0; m < channels_; ++m) {
      for (std::size_t row = first; row < first + powers; ++row) {
        *out++ = rows_[0][row * stride_ + m];
        out = std::fill_n(out, 3, parts > 1 ? rows_[1][row * stride_ + m] : T{0});
      }
    }
  }

  // These are the cycles of both directions, at two multiply-adds of a vector in each cycle.
  const double vectors = static_cast<double>(channels_) / static_cast<double>(kernels.lanes);
  const auto order = static_cast<double>(order_);
  const double product_cycles = tile_centres * 4 * order * vectors;
  const double lone_cycles = (4 * order + 12) * std::ceil(vectors) + lone_edge_cycles;
  least_crowd_ = static_cast<T>(std::ceil(product_cycles / lone_cycles));
}

template class PackedTable<float>;
template class PackedTable<double>;

}  // namespace dpsinter::cpu
