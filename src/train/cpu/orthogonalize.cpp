#include "train/cpu/orthogonalize.h"

#include <cmath>
#include <numeric>

#include "train/cpu/matrix.h"

namespace dpsinter::train {
namespace {

// A matrix with a smaller norm than this has no direction to speak of, and stays small.
constexpr double least_norm = 1e-7;

}  // namespace

// X is held with its short side as rows, so that the square products are the small ones.
Array orthogonalized(const Array& matrix, std::span<const OddQuintic> polynomials,
                     const std::string& instruction_set) {
  const std::size_t columns = matrix.shape[1];
  const bool is_tall = matrix.shape[0] > columns;
  const std::size_t side = std::min(matrix.shape[0], columns);
  const std::size_t length = matrix.size() / side;
  const auto entry = [&](const Matrix<float>& of, std::size_t i) -> float& {
    return is_tall ? of[i % columns][i / columns] : of[i / columns][i % columns];
  };
  const std::vector<double>& values = matrix.values;
  const double norm =
      std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.));

  Multiplier<float> multiplier(*cpu::find_kernels<float>(instruction_set));
  Matrix<float> x, next, gram, factor;
  x.clear(side, length);
  for (std::size_t i = 0; i < values.size(); ++i)
    entry(x, i) = static_cast<float>(values[i] / std::max(norm, least_norm));
  for (const auto& [linear, cubic, quintic] : polynomials) {
    gram.clear(side, side);
    multiplier.add({x.view()}, {x.view(), true}, gram.view(), {side, length, side});
    factor.clear(side, side);
    multiplier.add({gram.view()}, {gram.view()}, factor.view(), {side, side, side});
    for (std::size_t i = 0; i < side; ++i) {
      for (std::size_t j = 0; j < side; ++j) {
        factor[i][j] =
            static_cast<float>(quintic * factor[i][j] + cubic * gram[i][j] + (i == j ? linear : 0));
      }
    }
    next.clear(side, length);
    multiplier.add({factor.view()}, {x.view()}, next.view(), {side, side, length});
    std::swap(x, next);
  }
  Array result{matrix.shape, std::vector<double>(values.size())};
  for (std::size_t i = 0; i < values.size(); ++i) result.values[i] = entry(x, i);
  return result;
}

}  // namespace dpsinter::train
