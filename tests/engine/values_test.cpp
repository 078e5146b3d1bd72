// Models whose output is no energy, and DPLR.
#include "engine/values.h"

#include <rapidcheck/gtest.h>

#include <Eigen/Geometry>
#include <random>

#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "measure/edits.h"
#include "model/validate.h"
#include "support/files.h"
#include "support/models.h"
#include "systems/read_system.h"

namespace dpsinter {
namespace {

using namespace test;
using enum Head::Kind;
using testing::HasSubstr;

// Returns a small model of each kind on each family that allows it.
std::vector<Model> value_models() {
  std::vector<Model> models;
  for (ModelSpec spec : smooth_families()) {
    spec.embedding = {3, 6};
    spec.fitting = {5, 5};
    const Model model = random_model(spec);
    models.push_back(with_values(model, models.size() % 2 == 0 ? dos : property));
    if (model.vector_channels() == 0) continue;
    models.push_back(with_values(model, dipole));
    for (const bool full : {false, true}) models.push_back(with_values(model, polar, full));
  }
  return models;
}

std::vector<double> random_weights(std::size_t count) {
  std::mt19937 random(2);
  std::vector<double> weights(count);
  for (double& weight : weights) weight = std::uniform_real_distribution(-1.0, 1.0)(random);
  return weights;
}

// The frame moves along one direction that has both displacements and strain.
void expect_exact_derivatives(Evaluator& evaluator, const Frame& frame, const Request& request) {
  const Result result = evaluator.compute(frame, request);
  const std::vector<double> direction = random_weights(3 * frame.size() + 9);
  const auto energy_at = [&](double step) {
    Frame moved = frame;
    Mat3 strain = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    for (std::size_t k = 0; k < 9; ++k) strain[k % 3][k / 3] += 0.1 * step * direction[k];
    for (std::size_t k = 0; k < result.forces.size(); ++k)
      moved.positions[k / 3][k % 3] += step * direction[9 + k];
    return evaluator.compute(deformed(moved, strain), request).energy;
  };
  double expected = 0;
  for (std::size_t k = 0; k < 9; ++k) expected -= 0.1 * direction[k] * result.virial[k];
  for (std::size_t k = 0; k < result.forces.size(); ++k)
    expected -= direction[9 + k] * result.forces[k];
  EXPECT_NEAR((energy_at(1e-6) - energy_at(-1e-6)) / 2e-6, expected,
              1e-5 * (1 + std::abs(expected)));
  EXPECT_GT(std::abs(expected), 1e-6);
}

TEST(Values, EveryEngineAgreesAndTheDerivativesAreExact) {
  for (const Model& model : value_models()) {
    SCOPED_TRACE(fmt::format("{} of {}", name_of(model.head().kind), model.blocks[0].name()));
    validate(model);
    const Frame frame = random_frame(model, 7);
    const std::vector<double> weights = random_weights(frame.size() * model.head().width);
    const Request request{.atomic_virial = true, .values = true, .value_weights = weights};
    const auto reference = make_evaluator(share(model), {.engine = Engine::reference});
    expect_exact_derivatives(*reference, frame, request);
    const Result expected = reference->compute(frame, request);
    for (const DType precision : {DType::float32, DType::float64}) {
      const Result found =
          make_evaluator(share(model), {.precision = precision, .threads = 2, .tables = false})
              ->compute(frame, request);
      const double tolerance = precision == DType::float64 ? 1e-9 : 3e-4;
      EXPECT_TRUE(agree(found, expected, tolerance));
      EXPECT_LT(largest_difference(found.atomic_values, expected.atomic_values), tolerance);
      EXPECT_LT(largest_difference(found.values, expected.values), tolerance);
    }
    EXPECT_TRUE(read_dps(write_dps(model)) == model);
  }
}

RC_GTEST_PROP(Values, RotateWithTheAtoms, (std::uint32_t seed)) {
  static const std::vector<Model> models = value_models();
  const Model& model = models[*rc::gen::inRange<std::size_t>(0, models.size()).as("model")];
  std::mt19937 random(seed);
  std::normal_distribution normal;
  const Eigen::Vector4d axis = Eigen::Vector4d::NullaryExpr([&] { return normal(random); });
  const Eigen::Matrix3d turn =
      (seed % 2 == 0 ? 1 : -1) * Eigen::Quaterniond(axis.normalized()).toRotationMatrix();
  Mat3 images;
  for (int k = 0; k < 9; ++k) images[k / 3][k % 3] = turn(k % 3, k / 3);
  const Frame frame = random_frame(model, 6, seed);
  const auto evaluator = make_evaluator(share(model), {.tables = false});
  std::vector<double> expected = evaluator->compute(frame, {.values = true}).atomic_values;
  for (std::size_t first = 0; first < expected.size(); first += model.head().width) {
    if (model.head().kind == dipole) {
      Eigen::Map<Eigen::Vector3d> vector(&expected[first]);
      vector = turn * vector;
    } else if (model.head().kind == polar) {
      Eigen::Map<Eigen::Matrix3d> tensor(&expected[first]);
      tensor = turn * tensor * turn.transpose();
    }
  }
  const Result turned = evaluator->compute(deformed(frame, images), {.values = true});
  RC_ASSERT(largest_difference(turned.atomic_values, expected) < 1e-9);
}

TEST(Values, AGuardBlendsThemWithExactDerivatives) {
  Model plain = with_values(random_model(), dipole);
  plain.head().excluded.back() = false;
  const Frame frame = random_frame(plain, 16);
  const auto model = share(with_random_guard(plain, frame));
  const std::vector<double> weights = random_weights(3 * frame.size());
  const Request request{.values = true, .value_weights = weights};
  const auto evaluator = make_evaluator(model, {.tables = false});
  expect_exact_derivatives(*evaluator, frame, request);
  const Result found = evaluator->compute(frame, {.values = true});
  EXPECT_GT(found.atoms_on_original, 0);
  const Result expected =
      make_evaluator(model, {.engine = Engine::reference})->compute(frame, request);
  EXPECT_LT(largest_difference(found.atomic_values, expected.atomic_values), 1e-9);
}

TEST(Values, AskingForAnotherOutputSaysWhatTheModelHas) {
  const Model model = random_model();
  const Frame frame = random_frame(model, 3);
  EXPECT_THAT(error_of([&] { make_evaluator(share(model), {})->compute(frame, {.values = true}); }),
              HasSubstr("gives an energy"));
  EXPECT_THAT(
      error_of([&] { make_evaluator(share(with_values(model, polar)), {})->compute(frame); }),
      HasSubstr("gives a polarisability"));
}

TEST(LongRange, AgreesWithDeepmdKitAndHasExactDerivatives) {
  for (const char* file : {"heads/dplr/model.pb", "dps/version-2/dplr.dps"}) {
    const auto model = share(load_model(fixture(file)));
    const Frame frame = read_system(fixture("heads/dplr/reference")).frames.at(0);
    const auto evaluator = make_evaluator(model, {});
    const Result result = evaluator->compute(frame);
    EXPECT_NEAR(result.energy, frame.labels.energy.value(), 1e-6);
    EXPECT_LT(largest_difference(result.forces, frame.labels.forces), 1e-6);
    EXPECT_LT(largest_difference(result.virial, frame.labels.virial), 1e-6);
    expect_exact_derivatives(*evaluator, frame, {});
    Frame open = frame;
    open.cell = {};
    EXPECT_THAT(error_of([&] { evaluator->compute(open); }), HasSubstr("periodic"));
  }
}

}  // namespace
}  // namespace dpsinter
