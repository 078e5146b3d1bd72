// A table of one or two parts, such as f and g, laid out for both ways of reading it.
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

template <typename T>
class PackedTable {
 public:
  PackedTable() = default;  // No intervals, so every pair lies beyond it.
  PackedTable(const Kernels<T>& kernels, const Spline& table, std::size_t channels);

  std::size_t intervals() const { return spans_.size() - 1; }
  std::size_t order() const { return order_; }  // Padded with zeros to a multiple of four.

  T scale(std::size_t interval) const { return spans_[interval].scale; }  // dt/dz

  // Sets all of `place` but its row. An s beyond the table gets the interval intervals().
  void locate(T s, TablePlace<T>& place) const {
    std::uint32_t interval = first_guess_[cell_of(static_cast<float>(s))];
    while (s >= spans_[interval].end) ++interval;
    const Span& span = spans_[interval];
    place.interval = interval;
    place.scale = span.scale;
    place.t = (s - span.middle) * span.scale;
  }

  // For one pair at a time: the rows [power] of f (part 0) or of g (part 1) in an interval.
  Rows<const T> coefficients(std::size_t part, std::size_t interval) const {
    return {rows_[part].data() + interval * order_ * stride_, stride_};
  }
  // For moments: the matrix [interval · power][channel] of f or g, and its transpose.
  const PackedMatrix<T>& matrix(std::size_t part) const { return matrix_[part]; }
  const PackedMatrix<T>& transposed(std::size_t part) const { return transposed_[part]; }

 private:
  struct Span {
    T end;
    T middle;
    T scale;
  };

  // The leading bits of a float32 make a logarithmic grid: 64 cells in each octave of s, from
  // 2⁻²⁰ to 2¹². Few cells hold a knot, so the first guess is nearly always the answer.
  static constexpr int cell_shift = 17;
  static constexpr std::int32_t first_cell = (127 - 20) << 6;
  static constexpr std::int32_t cells = 32 << 6;
  static std::int32_t cell_of(float s) {
    return std::clamp((std::bit_cast<std::int32_t>(s) >> cell_shift) - first_cell, 0, cells - 1);
  }

  std::size_t order_ = 4;
  std::size_t stride_ = 0;
  std::vector<Span> spans_ = {{std::numeric_limits<T>::infinity(), 0, 0}};
  std::array<std::uint16_t, cells> first_guess_{};
  std::array<Buffer<T>, 2> rows_;
  std::array<PackedMatrix<T>, 2> matrix_;
  std::array<PackedMatrix<T>, 2> transposed_;
};

}  // namespace dpsinter::cpu
