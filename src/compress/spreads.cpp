#include "compress/spreads.h"

#include <algorithm>

#include "core/error.h"
#include "core/random.h"
#include "systems/frame.h"

namespace dpsinter {
namespace {

using linear::index;
using linear::Matrix;

// In 1/Å²: the weight of a quantity's values against that of its slopes.
constexpr double value_weight = 4;
// In eV/Å. Larger forces need only be right in proportion: those of usual frames above a few times
// their RMS, and those of dimers, of which only the sign is checked, from much less.
constexpr double least_force_scale = 0.5;
constexpr double dimer_force_scale = 0.05;

train::Sensitivity random_sensitivity(const Head& head, const Frame& frame, Random& random) {
  train::Sensitivity by(frame.size());
  if (!head.is_energy()) {
    // With this variance, a loss means the same for one value as it does for a force's component.
    const double size = std::sqrt(6 / static_cast<double>(head.width));
    by.atomic_values.resize(head.width * frame.size());
    for (double& value : by.atomic_values) value = size * random.normal();
    return by;
  }
  for (double& value : by.forces) value = random.normal();
  for (double& value : by.virial) value = 0.1 * random.normal();
  return by;
}

std::vector<double> atom_weights(const Result& result, double scale) {
  std::vector<double> weights;
  for (std::size_t i = 0; i < result.forces.size(); i += 3) {
    const double ratio =
        norm({result.forces[i], result.forces[i + 1], result.forces[i + 2]}) / scale;
    weights.push_back(std::isfinite(ratio) ? 1 / std::hypot(1, ratio) : 0);
  }
  return weights;
}

}  // namespace

Spreads::Spreads(const Model& model, const Places& places, const System& usual,
                 const System& disturbed, const System& dimers, int threads)
    : shared_(model.head().shares_net()) {
  const auto learner = train::make_cpu_learner(
      model, {.threads = threads,
              .trains = [](const std::string& name) { return name.starts_with("fitting."); },
              .traces = true});
  const auto wanted = [&](Place place, std::size_t layer) {
    if (place == Place::input) return layer == 0 ? places.descriptor : places.neurons;
    return place == Place::sum ? places.sums : places.moments;
  };
  Random random({model.ntypes});
  double squares = 0;
  double count = 1e-30;
  for (const System* system : {&usual, &disturbed, &dimers}) {
    for (std::size_t next = 0; next < system->frames.size();) {
      train::Batch batch;
      for (std::size_t atoms = 0; atoms < 256 && next < system->frames.size(); ++next) {
        batch.push_back({system, next});
        atoms += system->frames[next].size();
      }
      const std::span<const Result> results = learner->predict(batch);
      std::vector<train::Sensitivity> by_frame;
      std::vector<std::vector<double>> weights;
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (system == &usual) {
          for (const double force : results[i].forces) squares += force * force;
          count += static_cast<double>(batch[i].frame().centre_count());
          if (!std::isfinite(squares)) fail("{}: the forces are not finite", system->name);
        }
        const double scale = std::max(3 * std::sqrt(squares / count), least_force_scale);
        weights.push_back(atom_weights(results[i], system == &dimers ? dimer_force_scale : scale));
        by_frame.push_back(random_sensitivity(model.head(), batch[i].frame(), random));
      }
      learner->backpropagate(by_frame);
      learner->trace(wanted, [&](const train::Trace& trace) { add(trace, weights); });
    }
  }
}

void Spreads::add(const train::Trace& trace, const std::vector<std::vector<double>>& weights) {
  const Eigen::Index columns = index(trace.columns);
  // The importance of a layer's inputs follows from that of its sums.
  const Eigen::Index graded = trace.place == Place::input ? 0 : columns;
  Sums& sums = sums_[{trace.place, trace.index, trace.type}];
  linear::Spread& spread = sums.spread;
  if (spread.mean.size() == 0) {
    spread = {Matrix::Zero(1, columns), Matrix::Zero(columns, columns),
              Matrix::Zero(graded, graded)};
  }
  Matrix varying = Matrix::Zero(2 * index(trace.rows.size()), columns);
  Matrix mattering = varying;
  for (std::size_t row = 0; row < trace.rows.size(); ++row) {
    const auto part = [&](const std::vector<double>& values) {
      return Eigen::Map<const Matrix>(&values[row * trace.columns], 1, columns);
    };
    const double weight = weights[trace.rows[row].frame][trace.rows[row].atom];
    if (weight == 0 || !std::isfinite(part(trace.tangent).sum() + part(trace.by_tangent).sum()))
      continue;
    sums.weight += weight;
    spread.mean += weight * part(trace.value);
    spread.least = std::min(spread.least, part(trace.value).minCoeff());
    spread.most = std::max(spread.most, part(trace.value).maxCoeff());
    varying.row(index(2 * row)) = std::sqrt(weight * value_weight) * part(trace.value);
    varying.row(index(2 * row + 1)) = std::sqrt(weight) * part(trace.tangent);
    mattering.row(index(2 * row)) = std::sqrt(weight) * part(trace.by);
    mattering.row(index(2 * row + 1)) = std::sqrt(weight / value_weight) * part(trace.by_tangent);
  }
  linear::add_outer(spread.variation, varying);
  if (graded > 0) linear::add_outer(spread.importance, mattering);
}

linear::Spread Spreads::of(Place place, std::size_t index, std::optional<std::size_t> type,
                           bool about_zero) const {
  Sums all;
  linear::Spread& spread = all.spread;
  for (const auto& [key, sums] : sums_) {
    if (key != std::tuple(place, index, type.value_or(std::get<2>(key)))) continue;
    if (spread.mean.size() == 0) {
      all = sums;
      continue;
    }
    all.weight += sums.weight;
    spread.mean += sums.spread.mean;
    spread.variation += sums.spread.variation;
    spread.importance += sums.spread.importance;
    spread.least = std::min(spread.least, sums.spread.least);
    spread.most = std::max(spread.most, sums.spread.most);
  }
  if (all.weight == 0) fail("the frames have no usable atom of type {}", type.value_or(0));
  spread.mean /= all.weight;
  for (Matrix* matrix : {&spread.variation, &spread.importance})
    *matrix = Matrix(matrix->selfadjointView<Eigen::Lower>()) / all.weight;
  if (place != Place::moments && !about_zero)
    spread.variation -= value_weight * linear::product(spread.mean.transpose(), spread.mean);
  return spread;
}

}  // namespace dpsinter
