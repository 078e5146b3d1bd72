// Fitting a guard, and the frames on which it is tested.
#include "compress/comparison.h"
#include "compress/guard_fitter.h"
#include "compress/workshop.h"
#include "formats/model_file.h"
#include "measure/conditions.h"
#include "measure/distances.h"
#include "measure/matching.h"
#include "model/select_types.h"
#include "support/files.h"

namespace dpsinter::test {
namespace {

// The reduction is coarse, so that an atom which wrongly stays on it shows.
Model guarded(const Model& original, const Systems& frames) {
  Calibration calibration(frames, nullptr, 1, {}, Calibration::Use::guarded);
  const Plan plan =
      parse_plan("[{name: radial_rank, rank: 4}, {name: prune, neurons: 16}, tabulate]", true);
  return GuardFitter(calibration, share(original), 1)
      .guard(apply_recipe(plan.recipe, original, {1, &calibration}));
}

class CopperGuard : public testing::Test {
 protected:
  const Model original = load_model(fixture("../../examples/copper/model.pb"));
  const Systems frames =
      read_systems_for(original, {fixture("../../examples/copper/data").string()});
};

TEST_F(CopperGuard, PassesFamiliarAtomsAndFewerAsItsReachShrinks) {
  const Model model = guarded(original, frames);
  const auto share_at = [&](double reach) {
    const auto evaluator = quiet_evaluator(share(with_reach(model, reach)), {});
    for (const Frame& frame : frames[0].frames) evaluator->compute(frame);
    return evaluator->guard_use().share();
  };
  EXPECT_LT(share_at(1), 0.005);
  EXPECT_GT(share_at(0.2), 0.05);
  EXPECT_GT(share_at(0.03), 0.9);
}

TEST_F(CopperGuard, TakesAClosePairHoweverWideItsReach) {
  const auto evaluator = quiet_evaluator(share(with_reach(guarded(original, frames), 1e6)), {});
  const double closest = least_distances(frames, 1, original.rcut())[0];
  const auto weight_at = [&](double distance) {
    return evaluator->compute({.positions = {{0, 0, 0}, {distance, 0, 0}}, .types = {0, 0}})
        .guard_weights[0];
  };
  EXPECT_EQ(weight_at(closest), 0);
  EXPECT_GT(weight_at(closest - 0.1), 0);
  EXPECT_EQ(weight_at(closest - 0.25), 1);
}

TEST_F(CopperGuard, IsTestedInConditionsThatAreWhatTheirNamesSay) {
  const Conditions conditions =
      make_conditions(sampling_with(share(original), frames, {300}, 1), frames);
  const auto named = [&](const char* name) {
    const auto found = std::ranges::find(conditions.checked, name, &System::name);
    return found == conditions.checked.end() ? std::vector<Frame>() : found->frames;
  };
  const auto evaluator = quiet_evaluator(share(original), {});
  const auto highest_energy = [&](const std::vector<Frame>& some) {
    double highest = -HUGE_VAL;
    for (const Frame& frame : some)
      highest = std::max(
          highest, evaluator->compute(frame).energy / static_cast<double>(frame.real_atoms()));
    return highest;
  };
  const double usual = highest_energy({frames[0].frames[0]});
  for (const char* name : {"heated", "melted", "cut", "squeezed", "stretched"})
    EXPECT_GT(highest_energy(named(name)), usual + 0.05) << name;
  std::set<std::size_t> sizes;
  for (const Frame& frame : named("with defects")) sizes.insert(frame.real_atoms());
  EXPECT_THAT(sizes, testing::ElementsAre(31, 32, 33));
  EXPECT_FALSE(named("with close pairs").empty());
  for (const System& system : conditions.steering) {
    for (const Frame& frame : system.frames)
      EXPECT_EQ(std::ranges::count(named(system.name.c_str()), frame), 0) << system.name;
  }
}

TEST(GuardFitter, TakesParametersOutsideTheRangeOfTheFrames) {
  const Workshop shop({.fitting = {32, 32}, .fparam = 1, .aparam = 1});
  const auto evaluator =
      quiet_evaluator(share(with_reach(guarded(shop.model, shop.inputs.systems), 1e6)), {});
  Frame frame = shop.inputs.systems[0].frames[0];
  EXPECT_EQ(evaluator->compute(frame).atoms_on_original, 0U);
  frame.aparam[3] = 1.1;
  EXPECT_EQ(evaluator->compute(frame).atoms_on_original, 1U);
  frame.fparam[0] = -0.1;
  EXPECT_THAT(evaluator->compute(frame).guard_weights, testing::Each(1.0));
}

class LackingAnElement : public testing::TestWithParam<ModelSpec> {};

TEST_P(LackingAnElement, AGuardedModelIsUnchangedWithoutItAndTheOriginalNearIt) {
  ModelSpec spec = GetParam();
  spec.sel = {30, 20, 30};
  const auto whole = share(random_model(spec));
  const std::vector<std::size_t> kept = {1, 2};
  const Model narrow = select_types(*whole, kept);
  Systems systems = {{"frames"}};
  for (std::uint32_t seed = 1; seed <= 4; ++seed)
    systems[0].frames.push_back(random_frame(narrow, 24, seed));
  const Model small = with_reach(guarded(narrow, systems), 1e6);
  const Model restored = read_dps(write_dps(restore_types(small, kept, whole)));

  const Frame familiar = systems[0].frames[0];
  Frame frame = familiar;
  for (int& type : frame.types) ++type;
  const Result expected = quiet_evaluator(share(small), {})->compute(familiar);
  const auto evaluator = quiet_evaluator(share(restored), {});
  EXPECT_TRUE(agree(expected, evaluator->compute(frame), 1e-9));
  Result of_part =
      quiet_evaluator(share(take_part(restored, "reduced", "")), {})->compute(familiar);
  of_part.guard_weights = expected.guard_weights;
  EXPECT_TRUE(agree(expected, of_part, 1e-9));

  for (std::size_t atom = 0; atom < frame.size(); atom += 2) frame.types[atom] = 0;
  const Result found = evaluator->compute(frame);
  EXPECT_THAT(found.guard_weights, testing::Each(1.0));
  EXPECT_LT(largest_difference(found.forces, quiet_evaluator(whole, {})->compute(frame).forces),
            1e-9);

  // The energy does not jump as the stranger comes inside the cutoff.
  const auto energy_at = [&](double distance) {
    return evaluator
        ->compute({.positions = {{0, 0, 0}, {-3, 0, 0}, {distance, 0, 0}},
                   .types = {1, 2, 0},
                   .fparam = frame.fparam})
        .energy;
  };
  EXPECT_NEAR(energy_at(spec.rcut - 1e-6), energy_at(spec.rcut + 1e-6), 1e-8);
}

INSTANTIATE_TEST_SUITE_P(Each, LackingAnElement, testing::ValuesIn(smooth_families()));

}  // namespace
}  // namespace dpsinter::test
