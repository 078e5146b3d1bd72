// A packed table is a table of one or two parts, such as f and g, in the layouts that kernels read.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "engine/cpu/storage.h"
#include "model/spline.h"

namespace dpsinter::cpu {

// Every table can be read one point at a time. Only some are also multiplied by moments.
enum class TableUse { points, moments };

template <typename T>
class PackedTable {
 public:
  // Without a spline the table has no intervals, so every point lies beyond it.
  PackedTable(const Kernels<T>& kernels, const Spline* spline, std::size_t channels, TableUse use);

  std::size_t intervals() const { return intervals_; }
  // The order is padded with zeros to a multiple of four.
  std::size_t order() const { return order_; }
  // Returns dt/dz.
  T scale(std::size_t interval) const { return scales_[interval]; }

  // A z beyond the table gets the interval intervals().
  TablePlace<T> locate(T z) const {
    std::uint32_t interval = first_guess_[bucket_of(static_cast<float>(z))];
    while (z >= starts_[interval + 1]) ++interval;
    return {(z - middles_[interval]) * scales_[interval], scales_[interval], interval};
  }

  // Returns the rows [power] of f (part 0) or of g (part 1) in an interval.
  Rows<const T> coefficients(std::size_t part, std::size_t interval) const {
    return {rows_[part].data() + interval * order_ * stride_, stride_};
  }

  MomentTable<T> for_moments() const {
    return {intervals_,      order_,         channels_,     starts_.data(),
            middles_.data(), scales_.data(), pieces_.data()};
  }
  // An interval goes by moments if a tile has at least this many edges in it.
  T least_crowd() const { return least_crowd_; }

 private:
  void pack_pieces(const Kernels<T>& kernels, std::size_t parts);
  void guess_intervals();

  // The leading bits of a float32 make a logarithmic grid: 64 buckets in each octave of z, from
  // 2⁻²⁰ to 2¹². Few buckets hold a knot, so the first guess is nearly always the answer.
  static constexpr int bucket_shift = 17;
  static constexpr std::int32_t first_bucket = (127 - 20) << 6;
  static constexpr std::int32_t buckets = 32 << 6;
  static std::int32_t bucket_of(float z) {
    return std::clamp((std::bit_cast<std::int32_t>(z) >> bucket_shift) - first_bucket, 0,
                      buckets - 1);
  }

  std::size_t intervals_;
  std::size_t order_;
  std::size_t channels_;
  std::size_t stride_;
  Buffer<T> starts_, middles_, scales_;
  std::vector<std::uint16_t> first_guess_;
  std::array<Buffer<T>, 2> rows_;
  Buffer<T> pieces_;
  T least_crowd_ = 1;
};

}  // namespace dpsinter::cpu
