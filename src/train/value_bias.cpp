#include "train/value_bias.h"

#include <Eigen/QR>

#include "engine/engines.h"
#include "engine/values.h"
#include "measure/errors.h"

namespace dpsinter::train {
namespace {

// These are the normal equations for the change of each type's bias.
class BiasEquations {
 public:
  BiasEquations(const Head& head, bool by_type)
      : head_(head),
        by_type_(by_type),
        width_(static_cast<Eigen::Index>(head.width)),
        normal_(Eigen::MatrixXd::Zero(types(), types())),
        right_(Eigen::MatrixXd::Zero(types(), width_)) {}

  // A frame counts once, by its atoms' labels if it has them.
  void add(const Frame& frame, const Result& result) {
    const Labels& labels = frame.labels;
    const double share =
        1 / static_cast<double>(std::max<std::size_t>(count_selected(head_, frame), 1));
    Eigen::VectorXd counts = Eigen::VectorXd::Zero(types());
    for (std::size_t atom = 0; atom < frame.size(); ++atom) {
      if (!frame.is_centre(atom) || head_.skips(frame.types[atom])) continue;
      const Eigen::Index type = by_type_ ? frame.types[atom] : 0;
      counts[type] += share;
      if (labels.atomic_values.empty()) continue;
      normal_(type, type) += share;
      right_.row(type) +=
          share * (row(labels.atomic_values, atom) - row(result.atomic_values, atom));
    }
    if (!labels.atomic_values.empty() || labels.values.empty()) return;
    normal_ += counts * counts.transpose();
    right_ +=
        (head_.intensive ? 1 : share) * counts * (row(labels.values, 0) - row(result.values, 0));
  }

  // Returns the smallest change that fits, as [type][width].
  Eigen::MatrixXd solve() const {
    Eigen::CompleteOrthogonalDecomposition<Eigen::MatrixXd> solver;
    const Eigen::MatrixXd change = solver.setThreshold(1e-10).compute(normal_).solve(right_);
    return by_type_ ? change : change.row(0).replicate(types(), 1);
  }

 private:
  Eigen::Index types() const { return static_cast<Eigen::Index>(head_.ntypes()); }
  Eigen::Map<const Eigen::RowVectorXd> row(const std::vector<double>& values,
                                           std::size_t index) const {
    return {&values[index * head_.width], width_};
  }

  const Head& head_;
  bool by_type_;
  Eigen::Index width_;
  Eigen::MatrixXd normal_;
  Eigen::MatrixXd right_;
};

}  // namespace

void fit_value_scale(Head& head, const Sample& frames) {
  std::vector<ErrorSum> labels(head.width);
  frames.for_each([&](const Example& example) {
    const Frame& frame = example.frame();
    const std::size_t atoms =
        head.intensive ? 1 : std::max<std::size_t>(count_selected(head, frame), 1);
    for (std::size_t k = 0; k < frame.labels.values.size(); ++k)
      labels[k].add(frame.labels.values[k] / static_cast<double>(atoms));
  });
  for (std::size_t i = 0; i < head.scale.size(); ++i) {
    const ErrorSum& own = labels[i % head.width];
    const double variance = own.rmse() * own.rmse() - own.mean() * own.mean();
    if (variance > 1e-12 * own.mean() * own.mean()) head.scale.values[i] = std::sqrt(variance);
  }
}

void fit_value_bias(Model& model, const FittingSettings& settings, const Sample& frames,
                    int threads) {
  Head& head = model.head();
  if (head.kind == Head::Kind::dipole || !settings.shifts_diagonal) return;
  const auto evaluator = make_evaluator(std::make_shared<const Model>(model), {.threads = threads});
  evaluator->silence_overflow_warning();
  BiasEquations equations(head, settings.bias_by_type);
  Result result;
  frames.for_each([&](const Example& example) {
    compute_frame(*evaluator, *example.system, example.index, result, {.values = true});
    equations.add(example.frame(), result);
  });
  const Eigen::MatrixXd change = equations.solve();
  for (Eigen::Index type = 0; type < change.rows(); ++type) {
    for (Eigen::Index k = 0; k < change.cols() && !head.excluded[type]; ++k) {
      double& bias = head.bias.values[type * change.cols() + k];
      if (head.kind != Head::Kind::polar) {
        bias += change(type, k);
      } else if (k % 4 == 0) {
        bias += (change(type, 0) + change(type, 4) + change(type, 8)) / 3;
      }
    }
  }
}

}  // namespace dpsinter::train
