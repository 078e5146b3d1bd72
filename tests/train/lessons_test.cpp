// What the batches of a run with a teacher hold.
#include "train/lessons.h"

#include <set>

#include "support/files.h"
#include "support/models.h"

namespace dpsinter::train {
namespace {

using namespace test;

class TeacherBatches : public testing::Test {
 protected:
  static constexpr std::size_t steps = 500;

  System frames_of(const std::string& name, std::size_t count, std::size_t atoms) const {
    System system{name, model_.type_map};
    for (std::uint32_t seed = 1; seed <= count; ++seed)
      system.frames.push_back(random_frame(model_, atoms, seed));
    return system;
  }

  Systems labelled(Systems systems) const {
    for (System& system : systems) teacher_->label(system);
    return systems;
  }

  // Returns how many frames of each system the batches of all the steps hold.
  static std::map<std::string, double> census(const std::function<Batch(BatchKey)>& batch_of) {
    std::map<std::string, double> counts;
    for (std::size_t step = 0; step < steps; ++step) {
      for (const Example& example : batch_of({1, step, 0})) ++counts[example.system->name];
    }
    return counts;
  }

  const Model model_ = random_model();
  const std::unique_ptr<LabelSource> teacher_ = make_teacher(make_evaluator(share(model_)));
  const Systems data_ = labelled({frames_of("data", 10, 12)});
};

TEST_F(TeacherBatches, AFifthAreSqueezedAndEachHasTwoDimersHoweverTheDataIsDrawn) {
  const Lessons lessons(data_, model_, teacher_.get(), frames_of("squeezed", 30, 12));
  const Batch given(8, {data_.data(), 0});
  for (auto counts : {census([&](BatchKey key) { return lessons.draw(key); }),
                      census([&](BatchKey key) { return lessons.mix(given, key); })}) {
    EXPECT_EQ(counts["data"] + counts["squeezed"], 8 * steps);
    EXPECT_NEAR(counts["squeezed"] / (8 * steps), 0.2, 0.02);
    EXPECT_EQ(counts["dimers"], 2 * steps);
  }
}

TEST_F(TeacherBatches, AFewSqueezedFramesAreNotLearntByHeart) {
  const Lessons lessons(data_, model_, teacher_.get(), frames_of("squeezed", 3, 12));
  EXPECT_NEAR(census([&](BatchKey key) { return lessons.draw(key); })["squeezed"] / (8 * steps),
              0.03, 0.01);
}

TEST_F(TeacherBatches, WithoutATeacherThereIsOnlyTheData) {
  const Lessons lessons(data_, model_, nullptr, frames_of("squeezed", 30, 12));
  EXPECT_THAT(census([&](BatchKey key) { return lessons.draw(key); }),
              testing::ElementsAre(testing::Pair("data", 8 * steps)));
}

TEST_F(TeacherBatches, EveryFrameHasTheTeachersForcesAndADimerNoEnergy) {
  const Lessons lessons(data_, model_, teacher_.get(), frames_of("squeezed", 30, 12));
  const auto evaluator = make_evaluator(share(model_));
  for (std::size_t step = 0; step < 10; ++step) {
    for (const Example& example : lessons.draw({1, step, 0})) {
      const Frame& frame = example.frame();
      EXPECT_EQ(frame.labels.forces, evaluator->compute(frame).forces);
      EXPECT_EQ(frame.labels.energy.has_value(), example.system->name != "dimers");
    }
  }
}

TEST_F(TeacherBatches, TheSeedTheStepAndTheRankDecideABatch) {
  const Lessons lessons(data_, model_, teacher_.get(), frames_of("squeezed", 30, 12));
  std::set<std::vector<const Frame*>> batches;
  for (const BatchKey& key : {BatchKey{1, 5, 0}, {2, 5, 0}, {1, 6, 0}, {1, 5, 1}, {1, 5, 0}}) {
    std::vector<const Frame*> frames;
    for (const Example& example : lessons.draw(key)) frames.push_back(&example.frame());
    batches.insert(frames);
  }
  EXPECT_EQ(batches.size(), 4U);
}

TEST_F(TeacherBatches, AtomsCountEquallyUnlessTheirForcesAreHuge) {
  Systems data = {frames_of("small", 2, 6), frames_of("large", 1, 18)};
  for (System& system : data) {
    for (Frame& frame : system.frames) frame.labels.forces.assign(3 * frame.size(), 1);
  }
  data[0].frames[1].labels.forces.assign(18, 10);
  const Batch batch = Lessons(data, model_, nullptr, {})
                          .mix({{data.data(), 0}, {data.data(), 1}, {&data[1], 0}}, {1, 0, 0});
  EXPECT_DOUBLE_EQ(batch[2].weight, 3 * batch[0].weight);
  EXPECT_DOUBLE_EQ(batch[1].weight, batch[0].weight / 10);
}

}  // namespace
}  // namespace dpsinter::train
