#include "measure/deviation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/error.h"
#include "systems/unknown_labels.h"

namespace dpsinter {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

// One quantity's centre, and the mean square distance of the models from it, by component.
struct Scatter {
  template <typename Get>
  Scatter(std::span<const Result> results, Get get, bool from_label, std::vector<double> label)
      : centre(std::move(label)), variance(get(results.front()).size()) {
    const auto models = static_cast<double>(results.size());
    if (from_label) {
      centre.resize(variance.size(), unknown);
    } else {
      centre.assign(variance.size(), 0);
      for (const Result& result : results) {
        for (std::size_t i = 0; i < centre.size(); ++i) centre[i] += get(result)[i];
      }
      for (double& value : centre) value /= models;
    }
    for (const Result& result : results) {
      for (std::size_t i = 0; i < centre.size(); ++i)
        variance[i] += std::pow(get(result)[i] - centre[i], 2) / models;
    }
  }

  double size(std::size_t first, std::size_t count) const {
    const double* begin = &centre[first];
    return std::sqrt(std::inner_product(begin, begin + count, begin, 0.0));
  }

  std::vector<double> centre;
  std::vector<double> variance;
};

Spread spread_of(const std::vector<double>& values) {
  if (values.empty()) return {};
  return {std::ranges::max(values), std::ranges::min(values),
          std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size())};
}

}  // namespace

Deviation measure_deviation(const Frame& frame, std::span<const Result> results,
                            const DeviationOptions& options) {
  const Labels labels = options.from_labels ? known_labels(frame) : Labels{};
  if (options.from_labels && labels.forces.size() != frame.labels.forces.size())
    fail("the forces to take the real error from are not finite");
  if (options.from_labels && labels.forces.empty())
    fail("there are no forces to take the real error from");
  using Values = std::span<const double>;
  const Scatter energy(results, [](const Result& r) { return Values(&r.energy, 1); },
                       options.from_labels, {labels.energy.value_or(unknown)});
  const Scatter force(
      results, [](const Result& r) { return Values(r.forces); }, options.from_labels,
      labels.forces);
  const Scatter virial(
      results, [](const Result& r) { return Values(r.virial); }, options.from_labels,
      labels.virial);
  const auto atoms = static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));

  Deviation deviation{.energy = std::sqrt(energy.variance[0]) / atoms};
  deviation.atomic_force.resize(frame.size());
  std::vector<double> values;
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] == virtual_type) continue;
    const double* variance = &force.variance[3 * atom];
    double value = std::sqrt(variance[0] + variance[1] + variance[2]);
    if (options.relative_force) value /= force.size(3 * atom, 3) + *options.relative_force;
    deviation.atomic_force[atom] = value;
    values.push_back(value);
  }
  deviation.force = spread_of(values);

  const double divisor =
      options.relative_virial ? virial.size(0, 9) + atoms * *options.relative_virial : atoms;
  const Spread variance = spread_of(virial.variance);
  deviation.virial = {std::sqrt(variance.max) / divisor, std::sqrt(variance.min) / divisor,
                      std::sqrt(variance.average) / divisor};
  return deviation;
}

}  // namespace dpsinter
