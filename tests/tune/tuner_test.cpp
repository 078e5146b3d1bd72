#include "tune/tuner.h"

#include <gmock/gmock.h>

#include "measure/errors.h"
#include "measure/matching.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::tune {
namespace {

using namespace test;
using testing::HasSubstr;

TEST(Ledger, ChecksTakeUnderAThirtiethOfTheRunAndLeaveOneInHand) {
  Ledger ledger;
  int checks = 0;
  for (int step = 0; step < 10'000; ++step) {
    ledger.add({.work = 1});
    if (!ledger.may_check(10, /*urgent=*/false)) continue;
    ledger.add_check(10);
    ++checks;
    EXPECT_TRUE(ledger.may_check(10, /*urgent=*/true));
  }
  EXPECT_NEAR(checks, 33, 1);
}

TEST(Ledger, TuningWaitsUntilTheRunHasPaidForIt) {
  Ledger ledger;
  ledger.add({.work = 100, .untuned = 100});
  EXPECT_TRUE(ledger.may_tune(10));
  EXPECT_FALSE(ledger.may_tune(20));
  // A run that has gained much may still spend no more than it has cost.
  ledger.add({.work = 100, .untuned = 10'000});
  ledger.add_tuning(150);
  EXPECT_TRUE(ledger.may_tune(50));
  EXPECT_FALSE(ledger.may_tune(51));
}

TEST(Ledger, ARunWhoseAtomsAreAllNovelCanStillTune) {
  Ledger ledger;
  ledger.add({.work = 1300, .waste = 1000, .untuned = 1000});
  EXPECT_TRUE(ledger.may_tune(100));
}

TEST(Tally, StepsCountWithTheChecksOnBothSides) {
  Tally tally;
  tally.add({.atom_steps = 10}, {.force = 1});
  tally.add_check({.force = 7});
  EXPECT_DOUBLE_EQ(tally.force_error(), 5);
  tally.add({.atom_steps = 15}, {.force = 0});
  tally.add_switch();
  tally.add_check({.force = 9});
  EXPECT_DOUBLE_EQ(tally.force_error(), std::sqrt(10));
}

// A tuner that starts from the guarded fixture, as a run does from a saved file.
class SavedRun {
 public:
  SavedRun(Model model, double recorded, double budget) {
    std::erase_if(model.history, [](const Step& step) { return step.algorithm == "search"; });
    model.history.push_back({"tune", fmt::format(R"({{"max_force_error":{}}})", recorded)});
    tuner.emplace(ModelFile{model}, "fast.dps", EngineOptions{.threads = 1},
                  Settings{.max_force_error = budget,
                           .inform = [this](const std::string& line) { log += line + "\n"; }});
    frame = read_systems_for(model, {fixture("dps/version-2/guarded/reference.xyz").string()})[0]
                .frames[0];
    expected = make_evaluator(model.guard.value().original, {.threads = 1})->compute(frame);
  }

  std::string log;
  std::optional<Tuner> tuner;
  Frame frame;
  Result expected;
};

Model guarded_fixture() { return load_model(fixture("dps/version-2/guarded/model.dps")); }

TEST(Tuner, AModelOverItsBudgetIsLeftAtTheFirstCheck) {
  SavedRun run(guarded_fixture(), 5e-5, 5e-5);
  Tuner& tuner = run.tuner.value();
  const Result before = tuner.compute(run.frame);
  Errors errors;
  errors.add(run.frame, as_labels(run.expected), before);
  ASSERT_GT(errors.force.rmse(), 5e-5);
  tuner.advance(run.frame, 10);
  EXPECT_THAT(run.log, HasSubstr("step 10: switched to the original"));
  EXPECT_NEAR(tuner.tally().largest_error(), errors.force.max(), 1e-9);
  EXPECT_EQ(tuner.compute(run.frame).forces, run.expected.forces);
}

TEST(Tuner, AModelForALooserBudgetIsNotTrusted) {
  SavedRun loose(guarded_fixture(), 0.1, 0.01);
  EXPECT_EQ(loose.tuner.value().compute(loose.frame).forces, loose.expected.forces);
  SavedRun tight(guarded_fixture(), 0.01, 0.1);
  EXPECT_LT(tight.tuner.value().compute(tight.frame).atoms_on_original, tight.frame.size());
}

TEST(Tuner, ASavedModelsErrorCountsFromItsFirstStep) {
  SavedRun run(guarded_fixture(), 0.1, 0.1);
  Tuner& tuner = run.tuner.value();
  Errors errors;
  errors.add(run.frame, as_labels(run.expected), tuner.compute(run.frame));
  tuner.advance(run.frame, 10);
  EXPECT_NEAR(tuner.end_run().force_error(), errors.force.rmse(), 1e-3 * errors.force.rmse());
}

TEST(SavedModel, AFileOfVersion2StillHasItsSamples) {
  const ModelFile file = open_model(fixture("dps/version-2/tuned.dps"));
  const SampleStore store(file.samples, file.model);
  ASSERT_EQ(store.samples().size(), 1U);
  const Frame expected = SavedRun(guarded_fixture(), 0.1, 0.1).frame;
  EXPECT_EQ(store.samples()[0].frame.positions, expected.positions);
  EXPECT_EQ(store.samples()[0].frame.types, expected.types);
  EXPECT_EQ(store.to_arrays(), file.samples);
}

}  // namespace
}  // namespace dpsinter::tune
