// A guarded model in the reference and CPU engines, with a guard that puts many atoms in the blend.
#include <numeric>

#include "core/random.h"
#include "measure/edits.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {
namespace {

constexpr Request everything{.atomic_virial = true, .descriptor = true};

Result by_reference(const Model& model, const Frame& frame) {
  return make_evaluator(share(model), {.engine = Engine::reference})->compute(frame, everything);
}

class Guarded : public testing::TestWithParam<ModelSpec> {
 protected:
  const Model reduced = random_model(GetParam());
  const Frame frame = random_frame(reduced, 22);
  const Model model = with_random_guard(reduced, frame);
};

TEST_P(Guarded, BlendsTheTwoEnergiesAtomByAtomInEveryEngine) {
  const Result found = by_reference(model, frame);
  const std::vector<double>& weights = found.guard_weights;
  const auto blended = std::ranges::count_if(weights, [](double w) { return w > 0 && w < 1; });
  EXPECT_GT(blended, 0);
  EXPECT_GT(std::ranges::count(weights, 0.0), 0);
  EXPECT_GT(std::ranges::count(weights, 1.0), 0);
  EXPECT_EQ(found.atoms_on_original, blended + std::ranges::count(weights, 1.0));

  const Result first = by_reference(reduced, frame);
  const Result second = by_reference(*model.guard.value().original, frame);
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    EXPECT_NEAR(found.atomic_energy[atom],
                std::lerp(first.atomic_energy[atom], second.atomic_energy[atom], weights[atom]),
                1e-10);
  }
  for (EngineOptions options : every_engine()) {
    options.tables = false;
    const double tolerance = options.precision == DType::float32 ? 2e-3 : 1e-9;
    EXPECT_TRUE(
        agree(found, make_evaluator(share(model), options)->compute(frame, everything), tolerance))
        << name_of(options);
  }
}

TEST_P(Guarded, HasForcesAndVirialsThatAreTheEnergysGradient) {
  for (const Engine engine : {Engine::reference, Engine::cpu}) {
    const auto evaluator = make_evaluator(share(model), {.engine = engine, .threads = 2});
    const Result result = evaluator->compute(frame);
    const auto slope = [&](const std::function<Frame(double)>& moved) {
      const auto energy = [&](double h) { return evaluator->compute(moved(h)).energy; };
      const double h = 2e-5;
      return (8 * (energy(h) - energy(-h)) - (energy(2 * h) - energy(-2 * h))) / (12 * h);
    };
    Random random({1});
    std::vector<double> direction(3 * frame.size());
    for (double& component : direction) component = random.normal();
    const auto displaced = [&](double h) {
      Frame moved = frame;
      for (std::size_t i = 0; i < direction.size(); ++i)
        moved.positions[i / 3][i % 3] += h * direction[i];
      return moved;
    };
    EXPECT_NEAR(std::inner_product(direction.begin(), direction.end(), result.forces.begin(), 0.0),
                -slope(displaced), 1e-6);
    const auto strained = [&](double h) {
      Mat3 strain = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
      for (std::size_t i = 0; i < 9; ++i) strain[i % 3][i / 3] += h * direction[i];
      return deformed(frame, strain);
    };
    EXPECT_NEAR(
        std::inner_product(result.virial.begin(), result.virial.end(), direction.begin(), 0.0),
        -slope(strained), 1e-6);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Guarded, testing::ValuesIn(smooth_families()));

TEST(Guard, GivesAnAtomWithAParameterOutsideItsRangeToTheOriginal) {
  const Model reduced = random_model({.fparam = 1, .aparam = 1, .subtract_vacuum = true});
  Frame frame = random_frame(reduced, 16);
  Model model = with_random_guard(reduced, frame);
  Guard& guard = model.guard.value();
  std::ranges::fill(guard.closest.values, 0);
  for (const Engine engine : {Engine::reference, Engine::cpu}) {
    const auto evaluator = make_evaluator(share(model), {.engine = engine});
    EXPECT_EQ(evaluator->compute(frame).guard_weights[0], 0);
    Frame changed = frame;
    changed.aparam[0] = -1e3;
    EXPECT_EQ(evaluator->compute(changed).guard_weights[0], 1);
    EXPECT_EQ(evaluator->compute(changed).guard_weights[1], 0);
    changed.fparam[0] = 1e3;
    const Result found = evaluator->compute(changed);
    EXPECT_EQ(found.atoms_on_original, frame.size());
    EXPECT_LT(largest_difference(found.forces, by_reference(*guard.original, changed).forces),
              1e-6);
  }
}

TEST(Guard, CountsOverflowOnceAndKeepsNothingFromOneFrameToTheNext) {
  const Model reduced = random_model({.sel = {4, 4}});
  const Frame frame = random_frame(reduced, 60);
  const auto model = share(with_random_guard(reduced, frame));
  const auto evaluator = make_evaluator(model, {.threads = 3});
  const auto plain = make_evaluator(share(reduced));
  evaluator->silence_overflow_warning();
  plain->silence_overflow_warning();
  const Result first = evaluator->compute(frame, everything);
  EXPECT_EQ(first.overflowed_atoms, plain->compute(frame).overflowed_atoms);
  EXPECT_GT(first.overflowed_atoms, 0U);
  const Result other = evaluator->compute(random_frame(reduced, 90, 2));
  EXPECT_TRUE(evaluator->compute(frame, everything) == first);
  EXPECT_EQ(evaluator->guard_use().atoms, 210U);
  EXPECT_EQ(evaluator->guard_use().on_original,
            2 * first.atoms_on_original + other.atoms_on_original);
}

}  // namespace
}  // namespace dpsinter::test
