#include "formats/deepmd_table.h"

#include <array>
#include <cmath>

#include "core/error.h"

namespace dpsinter::formats {
namespace {

constexpr std::size_t order = 6;

// The row that serves x from `start` to the start of the next piece.
struct Piece {
  double start;
  std::size_t row;
};

// Adds the intervals from `start` to `stop` as far as the table has rows, and returns where they
// end. What rounding leaves over after the last whole interval is no interval of its own.
double add_pieces(double start, double stop, double step, std::size_t first_row, std::size_t rows,
                  std::vector<Piece>& pieces) {
  for (std::size_t index = 0;; ++index) {
    const double x = start + index * step;
    if (x >= stop - 1e-9 * step) return stop;
    if (first_row + index >= rows) return x;
    pieces.push_back({x, first_row + index});
  }
}

// Rewrites a polynomial in d as one in t, where d = half_width · (1 + t).
std::array<double, order> centred(std::array<double, order> c, double half_width) {
  double scale = 1;
  for (double& coefficient : c) {
    coefficient *= scale;
    scale *= half_width;
  }
  for (std::size_t done = 0; done + 1 < order; ++done) {
    for (std::size_t power = order - 1; power-- > done;) c[power] += c[power + 1];
  }
  return c;
}

}  // namespace

std::optional<Spline> read_deepmd_table(const Array& table, const Array& ranges,
                                        std::size_t channels, bool both_signs) {
  if (ranges.size() < 5 || channels == 0 || table.empty() ||
      table.size() % (order * channels) != 0) {
    return std::nullopt;
  }
  const std::size_t rows = table.size() / (order * channels);
  const double lower = ranges[0];
  const double upper = ranges[1];
  const double end = ranges[2];
  const double fine = ranges[3];
  const double coarse = ranges[4];

  // DeePMD-kit finds the first coarse row by truncating this quotient, in the model's precision.
  // So where the step does not divide the range, that row also serves the last, short fine
  // interval.
  const DType precision = ranges.dtype;
  const double fine_rows = round_to(precision, round_to(precision, upper - lower) / fine);
  if (!std::isfinite(lower + upper + end + fine + coarse) || fine <= 0 || coarse <= 0 ||
      !(fine_rows >= 0 && fine_rows < rows + 2)) {
    return std::nullopt;
  }
  std::vector<Piece> pieces;
  const double low_rows =
      both_signs ? round_to(precision, round_to(precision, lower + end) / coarse) : 0;
  if (!(low_rows >= 0 && low_rows < rows + 2)) return std::nullopt;
  const auto first_fine = static_cast<std::size_t>(low_rows);
  if (both_signs && add_pieces(-end, lower, coarse, 0, rows, pieces) != lower) return std::nullopt;
  double reach = add_pieces(lower, upper, fine, first_fine, rows, pieces);
  if (reach == upper && end > upper) {
    reach = add_pieces(upper, end, coarse, first_fine + static_cast<std::size_t>(fine_rows), rows,
                       pieces);
  }
  // `dp compress` rounds the number of rows down, and so can leave out a last interval.
  if (pieces.empty() || reach < end - 2 * coarse) return std::nullopt;

  std::vector<double> knots;
  knots.reserve(pieces.size() + 1);
  for (const Piece& piece : pieces) knots.push_back(piece.start);
  knots.push_back(reach);
  Array coefficients{{pieces.size(), order, channels},
                     std::vector<double>(pieces.size() * order * channels)};
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      std::array<double, order> c{};
      for (std::size_t power = 0; power < order; ++power) {
        c[power] = table[(pieces[i].row * channels + channel) * order + power];
      }
      c = centred(c, (knots[i + 1] - knots[i]) / 2);
      for (std::size_t power = 0; power < order; ++power) {
        coefficients.values[(i * order + power) * channels + channel] = c[power];
      }
    }
  }
  // The higher coefficients of a short interval are too small for float16.
  coefficients.cast(std::max(table.dtype, DType::float32));
  return Spline{Array::of(std::move(knots)), std::move(coefficients)};
}

}  // namespace dpsinter::formats
