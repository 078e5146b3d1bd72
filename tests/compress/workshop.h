// A random model with frames, on which to run recipes.
#pragma once

#include "compress/run_plan.h"
#include "formats/dps/dps.h"
#include "measure/errors.h"
#include "support/models.h"

namespace dpsinter::test {

struct Workshop {
  explicit Workshop(const ModelSpec& spec = {.fitting = {32, 32}}) : model(random_model(spec)) {
    inputs.tables.precision = DType::float32;
    inputs.systems = {{"frames", model.type_map}};
    for (std::uint32_t seed = 1; seed <= 12; ++seed)
      inputs.systems[0].frames.push_back(random_frame(model, 24, seed));
  }

  // As it would be read from its file.
  Model run(const std::string& recipe) const {
    return read_dps(write_dps(run_plan(parse_plan(recipe, true), model, inputs)));
  }

  // The RMS difference of the forces on new frames, as a fraction of the first model's.
  static double difference(const Model& first, const Model& second) {
    const auto a = make_evaluator(share(first), {.precision = DType::float64});
    const auto b = make_evaluator(share(second));
    ErrorSum size, error;
    for (std::uint32_t seed = 101; seed < 109; ++seed) {
      const Frame frame = random_frame(first, 24, seed);
      const std::vector<double> expected = a->compute(frame).forces;
      const std::vector<double> found = b->compute(frame).forces;
      for (std::size_t i = 0; i < found.size(); ++i) {
        size.add(expected[i]);
        error.add(found[i] - expected[i]);
      }
    }
    return error.rmse() / size.rmse();
  }
  double error(const std::string& recipe) const { return difference(model, run(recipe)); }

  Model model;
  PlanInputs inputs;
};

// By central differences in the reference engine, with which the CPU engine must agree.
inline void expect_forces_are_the_gradient(const Model& model) {
  const auto reference = make_evaluator(share(model), {.engine = Engine::reference});
  Frame frame = random_frame(model, 12, 7);
  const Result result = reference->compute(frame);
  EXPECT_TRUE(agree(make_evaluator(share(model))->compute(frame), result, 1e-3));
  constexpr double step = 1e-5;
  for (std::size_t i = 0; i < 3; ++i) {
    double& x = frame.positions[i][i];
    x += step;
    const double above = reference->compute(frame).energy;
    x -= 2 * step;
    const double below = reference->compute(frame).energy;
    x += step;
    const double force = result.forces[4 * i];
    EXPECT_NEAR((below - above) / (2 * step), force, 1e-5 * std::max(std::abs(force), 1.0));
  }
}

}  // namespace dpsinter::test
