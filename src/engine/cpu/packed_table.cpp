#include "engine/cpu/packed_table.h"

#include <cmath>

namespace dpsinter::cpu {

template <typename T>
PackedTable<T>::PackedTable(const Kernels<T>& kernels, const Spline& table, std::size_t channels)
    : order_(round_up(table.order(), 4)), stride_(row_stride(channels)) {
  for (std::size_t i = 0; i < table.intervals(); ++i) {
    const double start = table.knots[i];
    const double end = table.knots[i + 1];
    spans_.insert(spans_.end() - 1, {static_cast<T>(end), static_cast<T>((start + end) / 2),
                                     static_cast<T>(2 / (end - start))});
  }
  std::uint16_t interval = 0;
  for (std::int32_t cell = 1; cell < cells; ++cell) {
    // A float64 just under a cell's start can round up into the cell.
    const float start =
        std::nextafter(std::bit_cast<float>((cell + first_cell) << cell_shift), 0.0F);
    while (start >= spans_[interval].end) ++interval;
    first_guess_[cell] = interval;
  }

  const std::size_t parts = table.channels() / channels;
  const std::size_t depth = table.intervals() * order_;
  for (std::size_t part = 0; part < parts; ++part) {
    const Rows<T> rows = rows_in(rows_[part], depth, channels);
    for (std::size_t row = 0; row < table.intervals() * table.order(); ++row) {
      std::copy_n(&table.coefficients.values[(parts * row + part) * channels], channels,
                  rows[row / table.order() * order_ + row % table.order()]);
    }
    matrix_[part] = {kernels, depth, channels,
                     [&](std::size_t k, std::size_t m) { return rows[k][m]; }};
    transposed_[part] = {kernels, channels, depth,
                         [&](std::size_t m, std::size_t k) { return rows[k][m]; }};
  }
}

template class PackedTable<float>;
template class PackedTable<double>;

}  // namespace dpsinter::cpu
