// The gradient of each loss of values against finite differences of the reference engine.
#include <random>

#include "measure/errors.h"
#include "support/models.h"
#include "train/value_loss.h"

namespace dpsinter::train {
namespace {

using namespace test;
using enum Head::Kind;

void expect_exact_gradient(const Model& model, const LossSettings::Values& settings) {
  std::mt19937 random(3);
  const auto draw = [&](std::size_t count) {
    std::vector<double> values(count);
    for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(random);
    return values;
  };
  System system{.frames = {random_frame(model, 6, 1), random_frame(model, 4, 2)}};
  for (Frame& frame : system.frames)
    frame.labels = {.values = draw(model.head().width),
                    .atomic_values = draw(model.head().width * frame.size())};
  const LossArrays arrays{.value_factors = draw(6)};
  const Batch batch = {{&system, 0, &arrays}, {&system, 1}};
  const auto loss = make_value_loss(settings, model.head());
  const auto learner = make_cpu_learner(model, {DType::float64});
  learner->backpropagate(loss->evaluate(batch, learner->predict(batch), {}).by_frame);

  std::map<std::string, std::vector<double>> directions;
  double expected = 0;
  for (const std::string& name : learner->names()) {
    if (name.ends_with(".types")) continue;
    const Array gradient = learner->read(Slot::gradient, name);
    directions[name] = draw(gradient.size());
    for (std::size_t i = 0; i < gradient.size(); ++i) expected += gradient[i] * directions[name][i];
  }
  const auto loss_at = [&](double step) {
    Model moved = model;
    for_each_array(moved, [&](const std::string& name, Role, Array& array) {
      for (std::size_t i = 0; i < directions[name].size(); ++i)
        array.values[i] += step * directions[name][i];
    });
    const auto evaluator = make_evaluator(share(moved), {.engine = Engine::reference});
    const std::vector results = {evaluator->compute(system.frames[0], {.values = true}),
                                 evaluator->compute(system.frames[1], {.values = true})};
    return loss->evaluate(batch, results, {}).total;
  };
  EXPECT_NEAR((loss_at(1e-6) - loss_at(-1e-6)) / 2e-6, expected, 1e-5 * (1 + std::abs(expected)));
  EXPECT_GT(std::abs(expected), 1e-5);
}

TEST(ValueGradient, MatchesFiniteDifferencesOnEveryFamily) {
  const LossSettings::Values terms{.global = {1, 1},
                                   .atomic = {2, 2},
                                   .global_sums = {0.5, 0.5},
                                   .atomic_sums = {3, 3},
                                   .per_atom = true};
  for (ModelSpec spec : smooth_families()) {
    spec.embedding = {3, 6};
    spec.fitting = {5, 5};
    const Model model = random_model(spec);
    SCOPED_TRACE(model.blocks[0].name());
    expect_exact_gradient(with_values(model, dos), terms);
    if (model.vector_channels() == 0) continue;
    expect_exact_gradient(with_values(model, dipole), terms);
    for (const bool full : {false, true})
      expect_exact_gradient(with_values(model, polar, full), terms);
  }
}

TEST(ValueGradient, MatchesFiniteDifferencesForEachLossOfAProperty) {
  Model model = with_values(random_model(), property);
  for (const char* function : {"smooth_mae", "mae", "mse", "rmse", "mape"}) {
    SCOPED_TRACE(function);
    model.head().intensive = !model.head().intensive;
    expect_exact_gradient(model, {.function = function, .beta = 0.5});
  }
}

}  // namespace
}  // namespace dpsinter::train
