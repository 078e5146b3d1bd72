#include "model/radial.h"

#include <algorithm>

namespace dpsinter {

Dual switched_inverse(const SeABlock& block, double r) {
  if (r >= block.rcut) return {0, 0};
  const double shifted = r + block.protection;
  if (r <= block.rcut_smth) return {1 / shifted, -1 / (shifted * shifted)};
  // In u = 1 - v the polynomial has no cancellation near the cutoff.
  const double u = std::max(1 - (r - block.rcut_smth) / block.switch_width, 0.0);
  const double s = u * u * u * (10 - 15 * u + 6 * u * u) / shifted;
  const double switch_slope = -30 * u * u * (1 - u) * (1 - u) / block.switch_width;
  return {s, (switch_slope - s) / shifted};
}

Samples sample(const Embedding& embedding, std::span<const double> x) {
  return std::visit([&](const auto& function) { return sample(function, x); }, embedding);
}

RadialFunction::RadialFunction(const SeABlock& block, const TypePair& pair)
    : block_(&block), pair_(&pair), embedding_(&block.embeddings[pair.embedding.value()]) {
  const double x0 = -pair.mean / pair.scalar_std;
  empty_slot_ = sample(*embedding_, {&x0, 1}).value;
  for (double& value : empty_slot_) value *= x0 / block.normalization;
}

Samples RadialFunction::exact(std::span<const double> s) const {
  std::vector<double> x(s.size());
  for (std::size_t j = 0; j < s.size(); ++j) x[j] = (s[j] - pair_->mean) / pair_->scalar_std;
  const Samples embedded = sample(*embedding_, x);

  const std::size_t m = block_->channels;
  const double n = block_->normalization;
  Samples radial(s.size(), 2 * m);
  for (std::size_t j = 0; j < s.size(); ++j) {
    for (std::size_t c = 0; c < m; ++c) {
      const double value = embedded.value[j * m + c];
      const double slope = embedded.slope[j * m + c] / pair_->scalar_std;  // dG/ds
      const std::size_t f = 2 * j * m + c;
      const std::size_t g = f + m;
      radial.value[f] = value * x[j] / n - empty_slot_[c];
      radial.slope[f] = (slope * x[j] + value / pair_->scalar_std) / n;
      radial.value[g] = value * s[j] / (pair_->vector_std * n);
      radial.slope[g] = (slope * s[j] + value) / (pair_->vector_std * n);
    }
  }
  return radial;
}

Samples RadialFunction::operator()(std::span<const double> s) const {
  if (!pair_->table) return exact(s);
  Samples radial = sample(*pair_->table, s);
  for (std::size_t j = 0; j < s.size(); ++j) {
    if (s[j] < pair_->table->upper()) continue;
    const Samples close = exact(s.subspan(j, 1));
    std::copy(close.value.begin(), close.value.end(), &radial.value[j * radial.channels]);
    std::copy(close.slope.begin(), close.slope.end(), &radial.slope[j * radial.channels]);
  }
  return radial;
}

}  // namespace dpsinter
