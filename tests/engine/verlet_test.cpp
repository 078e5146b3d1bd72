// A list that is kept between frames gives what a new search would.
#include <random>

#include "support/models.h"
#include "systems/verlet_list.h"

namespace dpsinter::test {
namespace {

TEST(VerletList, FollowsAtomsAndCellsWithAnySkin) {
  const auto model = share(random_model({.sel = {8, 8}, .embedding = {4, 8}}));
  const auto evaluator = make_evaluator(model, {.threads = 2});
  evaluator->silence_overflow_warning();
  std::mt19937 random(1);
  const auto small = [&](double size) {
    std::uniform_real_distribution value(-size, size);
    return Vec3{value(random), value(random), value(random)};
  };
  for (std::uint32_t seed = 0; seed < 9; ++seed) {
    const double skin = seed % 3;
    Frame frame = random_frame(*model, seed == 4 ? 140 : 2 + 3 * seed, seed);
    for (int axis = 0; axis < 3; ++axis) frame.cell.periodic[axis] = (seed >> axis & 1) == 0;
    frame.types[1] = virtual_type;
    std::vector<Vec3> velocities(frame.size());
    for (Vec3& velocity : velocities) velocity = small(seed < 6 ? 0.05 : 0.005);
    const Mat3 rate = {small(0.01), small(0.01), small(0.01)};

    VerletList list(skin, 2);
    Result kept;
    constexpr std::size_t steps = 30;
    for (std::size_t step = 0; step < steps; ++step) {
      for (Vec3& vector : frame.cell.vectors) vector = add(vector, combine(rate, vector));
      for (std::size_t i = 0; i < frame.size(); ++i) {
        frame.positions[i] =
            add(add(frame.positions[i], combine(rate, frame.positions[i])), velocities[i]);
      }
      if (step == 20) frame.types[0] = 1 - frame.types[0];
      evaluator->compute(frame, list, kept, {.atomic_virial = true});
      ASSERT_TRUE(agree(kept, evaluator->compute(frame, {.atomic_virial = true}), 1e-9))
          << "seed " << seed << ", step " << step;
    }
    EXPECT_EQ(list.searches() < steps * 2 / 3, skin > 0) << seed << ": " << list.searches();
  }
}

// The atoms keep their fractional coordinates, so only the cell can tell that the list is stale.
TEST(VerletList, NoticesACellThatShrinksAroundItsAtoms) {
  const auto model = share(random_model({.embedding = {4, 8}}));
  const auto evaluator = make_evaluator(model);
  Frame frame{.positions = {{}}, .types = {0}};
  VerletList list(1, 1);
  Result kept;
  for (int step = 0; step < 25; ++step) {
    const double side = 5.5 - 0.1 * step;
    frame.cell = {{{{side, 0, 0}, {0, 9, 0}, {0, 0, 9}}}, {true, true, true}};
    evaluator->compute(frame, list, kept);
    EXPECT_TRUE(agree(kept, evaluator->compute(frame), 1e-10)) << side;
  }
}

}  // namespace
}  // namespace dpsinter::test
