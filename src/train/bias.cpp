#include "train/bias.h"

#include <Eigen/Eigenvalues>
#include <numeric>

#include "core/progress.h"
#include "engine/engines.h"
#include "measure/errors.h"
#include "model/readout.h"
#include "train/energy_loss.h"

namespace dpsinter::train {
namespace {

std::optional<double> energy_of(const Labels& labels) {
  if (labels.energy || labels.atomic_energy.empty()) return labels.energy;
  return std::accumulate(labels.atomic_energy.begin(), labels.atomic_energy.end(), 0.0);
}

bool all_zero(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double x) { return x == 0; });
}

// Older graphs have the energy bias in the last layer. In newer ones, that layer's bias is a
// trained weight.
bool only_in_layer(const Head& head) {
  return all_zero(head.inner_bias.values) && all_zero(head.bias.values);
}

// The shortest x with normal · x = right, in the directions that the data determines.
Eigen::VectorXd solve(const Eigen::MatrixXd& normal, const Eigen::VectorXd& right, double rcond) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(normal);
  const double least = std::max(rcond * rcond, 1e-12) * solver.eigenvalues().maxCoeff();
  Eigen::VectorXd x = Eigen::VectorXd::Zero(right.size());
  for (Eigen::Index i = 0; i < right.size(); ++i) {
    const auto direction = solver.eigenvectors().col(i);
    if (solver.eigenvalues()[i] > least)
      x += direction * (direction.dot(right) / solver.eigenvalues()[i]);
  }
  return x;
}

}  // namespace

std::vector<double> energy_bias(const Model& model) {
  const Head& head = model.head();
  const bool in_layer = only_in_layer(head);
  std::vector<double> bias(model.ntypes);
  for (std::size_t type = 0; type < bias.size(); ++type)
    bias[type] = in_layer ? total_bias(head, type) : readout_of(head, type).value(0, 0);
  return bias;
}

void widen_bias(Model& model) {
  Head& head = model.head();
  if (!head.is_energy()) return;
  for (std::size_t type = 0; type < model.ntypes; ++type)
    head.inner_bias.values[type] += last_layer_bias(head, type);
  for (Network& net : head.nets) net.layers.back().bias.values[0] = 0;
}

void set_energy_bias(Model& model, std::span<const double> bias) {
  Head& head = model.head();
  const std::vector<double> before = energy_bias(model);
  if (only_in_layer(head)) widen_bias(model);
  // With `srtab_add_bias: false`, the table has no bias although the model has.
  const bool in_table =
      model.short_range && (all_zero(before) || !all_zero(model.short_range->bias.values));
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (head.excluded[type]) continue;
    head.bias.values[type] += bias[type] - before[type];
    if (in_table && model.short_range)
      model.short_range->bias.values[type] += bias[type] - before[type];
  }
  // A bias of zero must not make it look like an older graph.
  if (only_in_layer(head)) head.bias.values[0] = std::numeric_limits<double>::min();
}

bool fit_energy_bias(Model& model, const Sample& frames, const BiasFit& fit) {
  const auto ntypes = static_cast<Eigen::Index>(model.ntypes);
  std::vector<double> bias = energy_bias(model);
  const auto evaluator =
      make_evaluator(std::make_shared<const Model>(model), {.threads = fit.threads});
  evaluator->silence_overflow_warning();
  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(ntypes, ntypes);
  Eigen::VectorXd right = Eigen::VectorXd::Zero(ntypes);
  Progress progress("fitting the energy bias", frames.size());
  std::vector<bool> fixed(model.ntypes);
  for (const std::size_t type : fit.fixed_types) fixed[type] = true;
  Result result;
  bool labelled = false;
  for (std::size_t index = 0; index < frames.size(); ++index) {
    progress.advance();
    const Example example = frames[index];
    const std::optional<double> energy = energy_of(example.frame().labels);
    if (!energy) continue;
    labelled = true;
    if (!fit.from_labels) compute_frame(*evaluator, *example.system, example.index, result);
    const std::span<const double> factors =
        example.frame().labels.energy ? example.energy_factors() : std::span<const double>();
    double rest = *energy - (fit.from_labels ? 0 : weighted_energy(result, factors));
    Eigen::VectorXd counts = Eigen::VectorXd::Zero(ntypes);
    for (std::size_t atom = 0; atom < example.frame().size(); ++atom) {
      const int type = example.frame().types[atom];
      const double factor = factors.empty() ? 1 : factors[atom];
      if (type == virtual_type) continue;
      if (!model.head().excluded[type] && !fixed[type]) {
        counts[type] += factor;
      } else if (fit.from_labels) {
        rest -= factor * bias[type];
      }
    }
    const double weight = fit.weights.empty() ? 1 : fit.weights[index];
    normal += weight * counts * counts.transpose();
    right += weight * rest * counts;
  }
  if (!labelled) return false;
  const Eigen::VectorXd solution = solve(normal, right, fit.rcond);
  for (Eigen::Index type = 0; type < ntypes; ++type) {
    if (normal(type, type) > 0) bias[type] = (fit.from_labels ? 0 : bias[type]) + solution[type];
  }
  set_energy_bias(model, bias);
  return true;
}

}  // namespace dpsinter::train
