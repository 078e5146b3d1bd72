// The search with --retrain, on the example model. Its clocks count work and not time, so every
// machine makes the same choices.
#include "compress/comparison.h"
#include "compress/plan.h"
#include "compress/search/trials.h"
#include "formats/model_file.h"
#include "measure/matching.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::search {
namespace {

using namespace test;

Systems copper_frames(const Model& model) {
  return read_systems_for(model, {fixture("../../examples/copper/data").string()});
}

// Only a few students are smaller than this model, which keeps the searches short.
std::shared_ptr<const Model> small_copper() {
  const Model whole = load_model(fixture("../../examples/copper/model.pb"));
  const Systems frames = copper_frames(whole);
  Calibration calibration(frames, nullptr, 1);
  const Plan plan =
      parse_plan("[{name: radial_rank, rank: 12, axes: 6}, {name: prune, neurons: 16}]", true);
  return share(apply_recipe(plan.recipe, whole, {1, &calibration}));
}

// A search whose best model so far is the unreduced one.
class StudentSearch {
 public:
  // Each time that the search polls, as it does before each training step, takes this long.
  static constexpr double poll_seconds = 1e-3;

  StudentSearch(double force_budget, double seconds)
      : budget_{force_budget, force_budget / 10, force_budget / 10},
        verifier_(original_, frames_.held_out, systems_, budget_, sampling_, 1),
        trials(setup(seconds), frames_, verifier_) {
    trials.judge(trials.workshop().tabulated(trials.base()));
    trials.settle();
  }

  void run() { search_students(trials, sampling_); }
  bool learn_from_long_runs_at(double temperature) {
    return learn_from_long_runs(trials, sampling_with(original_, systems_, {temperature}, 1));
  }
  // Returns the share of atoms that the best model gives to the original, in runs of their own.
  double share_on_original_at(double temperature) const {
    const System fresh =
        sampling_with(original_, systems_, {temperature}, 1).sample(systems_, 2000, 9);
    const auto evaluator = quiet_evaluator(trials.best()->model, {.threads = 1});
    for (const Frame& frame : fresh.frames) evaluator->compute(frame);
    return evaluator->guard_use().share();
  }
  double seconds() const { return poll_seconds * static_cast<double>(polls); }
  const Model& original() const { return *original_; }

  std::size_t polls = 0;
  std::size_t stop_after = SIZE_MAX;  // The search is interrupted after this many polls.
  std::vector<Model> kept;

 private:
  // A model takes a nanosecond per atom for each weight of its fitting net.
  static double step_seconds(Evaluator& evaluator, const Frame& frame, double /*seconds*/) {
    std::size_t weights = 0;
    for (const Layer& layer : evaluator.model().head().net_of(0).layers)
      weights += layer.weight.values.size() + layer.factor.values.size();
    return 1e-9 * static_cast<double>(weights * frame.size());
  }

  Trials::Setup setup(double seconds) {
    return {.original = original_,
            .budget = budget_,
            .tables = {.precision = DType::float32},
            .seconds = seconds,
            .should_stop = [this] { return ++polls > stop_after; },
            .keep = [this](const Model& model) { kept.push_back(model); },
            .clocks = {[this] { return this->seconds(); }, step_seconds}};
  }

  const std::shared_ptr<const Model> original_ = small_copper();
  const Systems systems_ = copper_frames(*original_);
  const Sampling sampling_ = sampling_with(original_, systems_, {300}, 1);
  const FrameSets frames_ = divide(systems_, false, sampling_);
  const Budget budget_;
  const Verifier verifier_;

 public:
  Trials trials;
};

TEST(Search, RetrainingFindsASmallerStudentThatPassesInTheTimeAllowed) {
  StudentSearch search(0.04, 5);
  search.run();
  const Candidate& best = *search.trials.best();
  EXPECT_THAT(best.summary, testing::EndsWith("retrained"));
  EXPECT_THAT(best.summary, testing::HasSubstr("(8 channels by 4 axes"));
  EXPECT_EQ(best.verdict, "passed");
  EXPECT_LE(search.seconds(), 5);
  EXPECT_TRUE(search.kept.back() == *best.model);

  // The recorded recipe replays the training.
  const Plan plan = parse_plan(recorded_plan(*best.model, search.original().history.size()), false);
  EXPECT_GT(plan.schedule.value_or(Schedule{.steps = 0}).steps, 100U);

  // The long run goes to the smallest student, which ends up better than its reductions alone.
  const Candidate& longest = search.trials.candidates().back();
  EXPECT_THAT(longest.summary, testing::HasSubstr("(4 channels by 2 axes"));
  const Model untrained = search.trials.workshop().tabulated(search.trials.workshop().then(
      search.trials.base(), {{"name", "radial_rank"}, {"rank", 4}, {"axes", 2}}));
  EXPECT_LT(longest.force_error, 0.95 * search.trials.judge(untrained).force_error);
}

TEST(Search, NoStudentIsKeptOutsideTheBudget) {
  StudentSearch search(1e-4, 2);
  search.run();
  EXPECT_GT(search.trials.candidates().size(), 2U);
  EXPECT_EQ(search.trials.best(), search.trials.unreduced());
  EXPECT_EQ(search.kept.size(), 1U);
}

TEST(Search, AnInterruptionEndsAStudentAtItsNextStep) {
  StudentSearch search(0.02, 5);
  search.stop_after = 800;
  EXPECT_THROW(search.run(), Halt);
  EXPECT_EQ(search.polls, 801U);
  EXPECT_EQ(search.kept.size(), 1U);
}

// Judges the smallest model that the budget of these tests allows.
void try_a_reduction(Trials& trials) {
  const Workshop workshop = trials.workshop();
  trials.judge(workshop.tabulated(
      workshop.then(trials.base(), {{"name", "radial_rank"}, {"rank", 8}, {"axes", 4}})));
  trials.settle();
}

TEST(Search, LongRunsThatLeaveTheFramesAreLearnt) {
  StudentSearch search(0.1, 20);
  try_a_reduction(search.trials);
  const double before = search.share_on_original_at(2500);
  ASSERT_GT(before, 0.1);
  const Candidate* narrow = search.trials.best();

  ASSERT_TRUE(search.learn_from_long_runs_at(2500));
  EXPECT_LT(search.seconds(), 0.4 * 20);
  try_a_reduction(search.trials);
  EXPECT_NE(search.trials.best(), narrow);
  EXPECT_EQ(search.trials.best()->verdict, "passed");
  EXPECT_LT(search.share_on_original_at(2500), before / 5);
}

TEST(Search, LongRunsThatStayFamiliarChangeNothing) {
  StudentSearch search(0.1, 10);
  EXPECT_FALSE(search.learn_from_long_runs_at(2500));  // The unreduced model needs no guard.
  try_a_reduction(search.trials);
  const Systems before = search.trials.learning();
  ASSERT_TRUE(search.trials.best()->model->guard);
  EXPECT_FALSE(search.learn_from_long_runs_at(300));
  EXPECT_EQ(count_frames(search.trials.learning()), count_frames(before));
}

}  // namespace
}  // namespace dpsinter::search
