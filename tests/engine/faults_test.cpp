// The kinds of fault that users of Deep Potentials have met, as they concern an engine.
#include <numbers>

#include "core/log.h"
#include "formats/model_file.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {
namespace {

using testing::HasSubstr;

double tolerance_of(const EngineOptions& options) {
  return options.precision == DType::float32 ? 5e-5 : 1e-9;
}

void expect_all_engines_agree(const Model& model, const Frame& frame) {
  const Result expected =
      make_evaluator(share(model), {.engine = Engine::reference})->compute(frame);
  for (const EngineOptions& options : every_engine()) {
    EXPECT_TRUE(agree(expected, make_evaluator(share(model), options)->compute(frame),
                      tolerance_of(options)))
        << name_of(options);
  }
}

void expect_refusal(const Model& model, const Frame& frame, const std::string& message) {
  for (const Engine engine : {Engine::reference, Engine::cpu}) {
    const auto evaluator = make_evaluator(share(model), {.engine = engine, .threads = 2});
    EXPECT_THAT(error_of([&] { evaluator->compute(frame); }), HasSubstr(message));
  }
}

TEST(Faults, ForceIsTheGradientFromVeryCloseToBeyondTheCutoff) {
  for (const char* name : {"plain", "tabulated"}) {
    const auto model = share(load_model(fixture("models") / name / "model.pb"));
    const auto reference = make_evaluator(model, {.engine = Engine::reference});
    const auto tuned = make_evaluator(model);
    const auto narrow = make_evaluator(model, {.precision = DType::float32});
    for (int step = 0; 0.1 * std::pow(1.03, step) < model->rcut() + 0.5; ++step) {
      const double r = 0.1 * std::pow(1.03, step);
      SCOPED_TRACE(fmt::format("{} at {}", name, r));
      Frame frame = dimer(r);
      frame.types = {0, 0};
      const auto energy = [&](double distance) {
        frame.positions = dimer(distance).positions;
        return tuned->compute(frame).energy;
      };
      const double slope = (energy(r * (1 + 1e-6)) - energy(r * (1 - 1e-6))) / (2e-6 * r);
      frame.positions = dimer(r).positions;
      const Result result = tuned->compute(frame);
      ASSERT_NEAR(result.forces[2] * 7 / 6, slope, 1e-6 * std::max(std::abs(slope), 1.0));
      ASSERT_TRUE(agree(reference->compute(frame), result, 1e-8));
      ASSERT_TRUE(agree(result, narrow->compute(frame), 5e-4));
    }
  }
}

TEST(Faults, TheEnergyDoesNotJumpAtTheCutoff) {
  const auto model = share(random_model());
  for (const EngineOptions& options : every_engine()) {
    const auto evaluator = make_evaluator(model, options);
    EXPECT_TRUE(agree(evaluator->compute(dimer(4 - 1e-7)), evaluator->compute(dimer(4 + 1e-7)),
                      options.precision == DType::float32 ? 1e-6 : 1e-12))
        << name_of(options);
  }
}

TEST(Faults, APerfectCrystalWhoseFirstShellExactlyFillsSel) {
  const double a = 2.6 * std::numbers::sqrt2;
  const Frame crystal{
      .cell = {{{{0, a / 2, a / 2}, {a / 2, 0, a / 2}, {a / 2, a / 2, 0}}}, {true, true, true}},
      .positions = {{0, 0, 0}},
      .types = {0}};
  const Model model = random_model({.sel = {12}, .rcut = 3.3});
  expect_all_engines_agree(model, replicate(crystal, {3, 3, 3}));
  const auto evaluator = make_evaluator(share(model));
  const Result result = evaluator->compute(crystal);
  EXPECT_EQ(result.overflowed_atoms, 0U);
  // Twelve equal neighbours are no padding: breaking the tie changes next to nothing.
  Frame strained = crystal;
  strained.cell.vectors[0][1] += 1e-9;
  EXPECT_TRUE(agree(result, evaluator->compute(strained), 1e-8));
}

TEST(Faults, RoundingDoesNotChooseAmongTheAtomsOfAShellThatSelCuts) {
  const double a = 2.6 * std::numbers::sqrt2;
  const Frame cell{
      .cell = {{{{0, a / 2, a / 2}, {a / 2, 0, a / 2}, {a / 2, a / 2, 0}}}, {true, true, true}},
      .positions = {{0, 0, 0}},
      .types = {0}};
  Frame crystal = replicate(cell, {3, 3, 3});
  const auto evaluator = make_evaluator(share(random_model({.sel = {7}, .rcut = 3.3})));
  const Result expected = evaluator->compute(crystal);
  for (const double shift : {0.1, 0.37, 55.5}) {
    for (Vec3& position : crystal.positions) position = add(position, {1, 0.3, -0.7}, shift);
    std::ranges::reverse(crystal.positions);
    EXPECT_TRUE(agree(expected, evaluator->compute(crystal), 1e-10)) << shift;
  }
}

TEST(Faults, ALoneAtomAnAbsentTypeAndNoAtoms) {
  const Model model = random_model();
  expect_all_engines_agree(model, {.positions = {{1, 2, 3}}, .types = {1}});
  expect_all_engines_agree(model, {});
  Frame frame = random_frame(model, 10);
  frame.types.assign(10, 1);
  expect_all_engines_agree(model, frame);
}

TEST(Faults, ThreeTimesTheDensityKeepsTheNearestAndSaysSoOnce) {
  const Model model = random_model({.sel = {12, 12}});
  Frame frame = random_frame(model, 30);
  for (Vec3& vector : frame.cell.vectors) vector = scaled(vector, std::cbrt(1. / 3));
  for (Vec3& position : frame.positions) position = scaled(position, std::cbrt(1. / 3));
  expect_all_engines_agree(model, frame);

  const auto evaluator = make_evaluator(share(model));
  testing::internal::CaptureStderr();
  EXPECT_EQ(evaluator->compute(frame).overflowed_atoms, 30U);
  evaluator->compute(frame);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, HasSubstr("30 of 30 atoms have more neighbours"));
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

TEST(Faults, TheTotalOfOverflowGivesTheLeastSelThatWouldDo) {
  const auto with_sel = [](const std::vector<std::size_t>& sel) {
    return share(random_model({.sel = sel}));
  };
  const auto model = with_sel({5, 40});
  const Frame frame = random_frame(*model, 30);
  const auto overflowed = [&](const std::vector<std::size_t>& sel) {
    const auto evaluator = make_evaluator(with_sel(sel), {Engine::reference});
    evaluator->silence_overflow_warning();
    return evaluator->compute(frame).overflowed_atoms;
  };
  for (const EngineOptions& options : every_engine()) {
    SCOPED_TRACE(name_of(options));
    WarningCapture capture;
    auto evaluator = make_evaluator(model, options);
    evaluator->compute(frame);
    evaluator->compute(dimer(2));
    evaluator->compute(frame);
    const Overflow tally = evaluator->take_overflow();
    EXPECT_EQ(tally, (Overflow{3, 2, 62, 2 * overflowed({5, 40}), {tally.needed_sel.at(0), 40}}));
    EXPECT_EQ(overflowed(tally.needed_sel), 0U);
    EXPECT_GT(overflowed({tally.needed_sel[0] - 1, 40}), 0U);

    evaluator->compute(frame);
    evaluator.reset();
    EXPECT_THAT(capture.warnings,
                testing::ElementsAre(
                    HasSubstr("the nearest are kept"),
                    HasSubstr(fmt::format("in 1 of 1 frames, had more neighbours than the model's "
                                          "sel of [5, 40]; a model with sel [{}, 40]",
                                          tally.needed_sel[0]))));
  }
}

TEST(Faults, VirtualAtomsAreNotThere) {
  const auto model = share(random_model());
  Frame frame = random_frame(*model, 9);
  Result expected = make_evaluator(model)->compute(frame);
  frame.positions.push_back(frame.positions.front());
  frame.types.push_back(virtual_type);
  expected.forces.resize(30);
  expected.atomic_energy.resize(10);
  EXPECT_EQ(make_evaluator(model)->compute(frame), expected);
}

TEST(Faults, BadFramesAreRefusedByCause) {
  const Model model = random_model({.fparam = 2, .aparam = 1});
  const Frame good = random_frame(model, 30);
  const auto expect = [&](const std::string& message, const std::function<void(Frame&)>& spoil) {
    Frame frame = good;
    spoil(frame);
    expect_refusal(model, frame, message);
  };
  expect("atoms 3 and 7 are at the same point",
         [](Frame& f) { f.positions[7] = add(f.positions[3], f.cell.vectors[1]); });
  expect("atom 4 has the coordinate nan", [](Frame& f) { f.positions[4][1] = NAN; });
  expect("singular",
         [](Frame& f) { f.cell.vectors[2] = add(f.cell.vectors[0], f.cell.vectors[1]); });
  expect("lengths must be in Å", [](Frame& f) {
    for (Vec3& v : f.cell.vectors) v = scaled(v, 1e-3);
  });
  expect("atom 2 has type 2", [](Frame& f) { f.types[2] = 2; });
  expect("needs fparam, 2 per frame", [](Frame& f) { f.fparam.clear(); });
  expect("needs aparam, 1 for each of 30 atoms", [](Frame& f) { f.aparam.pop_back(); });
}

TEST(Faults, AResultThatIsNotFiniteIsAnErrorAndLeavesNoTrace) {
  const auto model = share(random_model({.activation = {Activation::Kind::relu}, .fparam = 1}));
  const auto evaluator = make_evaluator(model, {.precision = DType::float32});
  const Frame good = random_frame(*model, 20);
  const Result expected = evaluator->compute(good);
  Frame bad = good;
  bad.fparam = {1e300};
  EXPECT_THAT(error_of([&] { evaluator->compute(bad); }), HasSubstr("not finite"));
  EXPECT_EQ(evaluator->compute(good), expected);
}

TEST(Faults, Float32KeepsTheEnergyUnderALargeBiasOnManyAtoms) {
  Model model =
      random_model({.sel = {30}, .rcut = 2.5, .embedding = {2, 4}, .axes = 2, .fitting = {8}});
  model.head().inner_bias.values = {-6e3};
  model.head().nets[0].layers.back().bias.values = {-4000.123456789};
  const Frame cell = random_frame(model, 100);
  const double expected =
      make_evaluator(share(model), {.engine = Engine::reference})->compute(cell).energy / 100;
  const Result result = make_evaluator(share(model), {.precision = DType::float32})
                            ->compute(replicate(cell, {10, 10, 10}));
  EXPECT_NEAR(result.energy / 1e5, expected, 1e-6);
}

TEST(Faults, ThreadsOnASkewedTwoAtomCellAgreeWithItsSupercell) {
  const auto model = share(random_model({.sel = {60, 60}}));
  const Frame cell{.cell = {{{{2.9, 0, 0}, {8.1, 2.7, 0}, {-5.2, 6.3, 3.1}}}, {true, true, true}},
                   .positions = {{0.1, 0.2, 0.3}, {1.4, 1.1, 1.6}},
                   .types = {0, 1}};
  const Result small = make_evaluator(model, {.threads = 4})->compute(cell);
  const Result large = make_evaluator(model, {.threads = 4})->compute(replicate(cell, {4, 3, 5}));
  EXPECT_NEAR(large.energy / 60, small.energy, 1e-10);
  for (std::size_t i = 0; i < large.forces.size(); ++i)
    ASSERT_NEAR(large.forces[i], small.forces[i % 6], 1e-10);
}

TEST(Faults, TheSameInputAndThreadCountGiveTheSameBits) {
  const auto model = share(random_model({.sel = {30, 30, 30}}));
  const Frame frame = replicate(random_frame(*model, 40), {3, 2, 2});
  for (const int threads : {1, 2, 5}) {
    const EngineOptions options{.precision = DType::float32, .threads = threads};
    const Result first = make_evaluator(model, options)->compute(frame, {.atomic_virial = true});
    // Whatever the evaluator has seen before: other sizes, and types met in another order.
    const auto used = make_evaluator(model, options);
    used->compute({.positions = {{0, 0, 0}}, .types = {2}});
    for (const std::size_t atoms : {2, 70, 13}) {
      used->compute(random_frame(*model, atoms));
      ASSERT_TRUE(used->compute(frame, {.atomic_virial = true}) == first) << threads << " threads";
    }
  }
}

}  // namespace
}  // namespace dpsinter::test
