// The schedule, the order of frames, and the checkpoint's format.
#include <set>

#include "core/file.h"
#include "support/files.h"
#include "train/checkpoint.h"
#include "train/schedule.h"

namespace dpsinter::train {
namespace {

using namespace test;

TEST(Schedule, WarmsUpAndThenDecaysInStairs) {
  const RateSettings rate{.start = 1e-2, .stop = 1e-4, .decay_steps = 100, .warmup_steps = 10};
  EXPECT_EQ(learning_rate(rate, 210, 0), 0);
  EXPECT_DOUBLE_EQ(learning_rate(rate, 210, 5), 5e-3);
  EXPECT_DOUBLE_EQ(learning_rate(rate, 210, 109), 1e-2);
  EXPECT_DOUBLE_EQ(learning_rate(rate, 210, 110), 1e-3);
  EXPECT_NEAR(learning_rate(rate, 210, 210), 1e-4, 1e-18);
}

DataSet two_systems() {
  const auto system = [](const std::string& name, std::size_t frames) {
    return DataSystem(System{.name = name, .frames = std::vector<Frame>(frames)});
  };
  return {{system("first", 10), system("second", 7)}, {2, 3}, {0.25, 0.75}};
}

TEST(DataSet, ExcerptsLackTheFramesThatAreLeftOut) {
  DataSet data = two_systems();
  for (std::size_t frame = 0; frame < 7; ++frame) {
    data.systems[0].leave_out(frame);
    data.systems[1].leave_out(frame);
  }
  const std::vector<System> excerpts = data.excerpts();
  ASSERT_EQ(excerpts.size(), 1U);
  EXPECT_THAT(excerpts[0].frame_numbers, testing::ElementsAre(7, 8, 9));
}

TEST(Sampler, DrawsSystemsByProbabilityAndRepeatsNoFrameWithinAnEpoch) {
  const DataSet data = two_systems();
  Sampler sampler(data, 1, {});
  std::vector<std::size_t> first;
  for (int draw = 0; draw < 4000; ++draw) {
    for (const Example& example : sampler.next()) {
      if (example.system->name == "first") first.push_back(example.index);
    }
  }
  EXPECT_NEAR(static_cast<double>(first.size()), 2000, 150);
  EXPECT_EQ(std::set(first.begin() + 10, first.begin() + 20).size(), 10U);
  EXPECT_FALSE(std::equal(first.begin(), first.begin() + 10, first.begin() + 10));
}

TEST(CheckpointFile, OfVersion1OpensWhole) {
  const auto path = fixture("dps/version-1/checkpoint/model.dps");
  const Checkpoint checkpoint = read_checkpoint(path);
  EXPECT_EQ(checkpoint.step, 5U);
  EXPECT_EQ(checkpoint.training.draws, 5U);
  EXPECT_EQ(checkpoint.second_moments.at("fitting.0.layer.0.bias").size(), 4U);
  EXPECT_TRUE(encode_checkpoint(checkpoint) == read_file(path, 1 << 20));
}

TEST(CheckpointFile, AChangedStateIsFound) {
  std::string bytes = read_file(fixture("dps/version-1/checkpoint/model.dps"), 1 << 20);
  bytes[bytes.find(R"(\"step\":5)") + 9] = '6';
  EXPECT_THAT(error_of([&] { decode_checkpoint(bytes); }), testing::HasSubstr("checksum"));
}

}  // namespace
}  // namespace dpsinter::train
