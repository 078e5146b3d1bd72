#include "tune/sampler.h"

#include <gmock/gmock.h>

#include <barrier>
#include <thread>

#include "core/error.h"
#include "measure/errors.h"
#include "support/models.h"
#include "tune/sample_store.h"

namespace dpsinter::tune {
namespace {

using namespace test;

const Model& small_model() {
  static const Model model = random_model({.embedding = {4}, .fitting = {4}, .aparam = 1});
  return model;
}

// It is skewed, and too large to be sampled whole.
Frame large_frame(const std::array<std::size_t, 3>& copies) {
  return replicate(random_frame(small_model(), 40), copies);
}

Sample sample_of(const Frame& frame, const Ranks& ranks = {}) {
  Random random({1});
  return take_sample(frame, small_model(), frame.cell.vectors[0], ranks, random);
}

class SampledShapes : public testing::TestWithParam<std::array<std::size_t, 3>> {};

TEST_P(SampledShapes, TheForcesInTheCoreAreThoseOfTheWholeSystem) {
  for (const bool is_slab : {false, true}) {
    Frame frame = large_frame(GetParam());
    frame.cell.periodic[2] = !is_slab;
    const auto evaluator = make_evaluator(share(small_model()), {.precision = DType::float64});
    const Result whole = evaluator->compute(frame);
    const Sample sample = sample_of(frame);
    const Result part = evaluator->compute(sample.frame);
    EXPECT_LT(sample.frame.centre_count(), frame.size() / 2);
    EXPECT_GE(std::ranges::count(sample.core, true), 400);
    for (std::size_t atom = 0, source = 0; atom < sample.frame.size(); ++atom) {
      while (frame.positions[source] != sample.frame.positions[atom]) ++source;
      if (!sample.core[atom]) continue;
      ASSERT_LT(largest_difference({&part.forces[3 * atom], 3}, {&whole.forces[3 * source], 3}),
                1e-9);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SampledShapes,
                         testing::Values(std::array<std::size_t, 3>{6, 6, 6},
                                         std::array<std::size_t, 3>{1, 1, 150}));

TEST(Sampler, ASampleDoesNotGrowWithTheSystem) {
  EXPECT_EQ(sample_of(large_frame({8, 8, 8})).frame.size(),
            sample_of(large_frame({12, 12, 12})).frame.size());
}

TEST(Sampler, RanksWithPartsOfTheAtomsGetTheSampleAndTheResultOfOneRank) {
  constexpr std::size_t count = 3;
  const Frame frame = large_frame({5, 5, 5});
  std::array<std::vector<double>, count> posted;
  std::barrier meeting(count);
  std::array<Sample, count> samples;
  std::array<Result, count> results;
  const auto work = [&](std::size_t rank) {
    const auto sum = [&](std::span<double> values) {
      posted[rank].assign(values.begin(), values.end());
      meeting.arrive_and_wait();
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = posted[0][i] + posted[1][i] + posted[2][i];
      meeting.arrive_and_wait();
    };
    // The last rank has no atoms.
    Frame own = frame;
    for (std::size_t atom = 0; atom < own.size(); ++atom) {
      if (2 * atom / own.size() != rank) own.types[atom] = virtual_type;
    }
    const Ranks ranks{rank, count, sum};
    samples[rank] = sample_of(own, ranks);
    results[rank] = compute_together(*make_evaluator(share(small_model()), {.threads = 1}),
                                     samples[rank].frame, ranks);
  };
  {
    const std::jthread second(work, 1), third(work, 2);
    work(0);
  }
  const Sample alone = sample_of(frame);
  const Result expected = make_evaluator(share(small_model()))->compute(alone.frame);
  for (std::size_t rank = 0; rank < count; ++rank) {
    EXPECT_TRUE(samples[rank].frame == alone.frame);
    EXPECT_TRUE(agree(expected, results[rank], 1e-9));
  }
}

Sample with_energy(double energy) {
  Sample sample = sample_of(random_frame(small_model(), 10));
  sample.frame.labels.energy = 10 * energy;
  return sample;
}

TEST(SampleStore, ALongSteadyRunDoesNotPushOutAnEarlierPhase) {
  SampleStore store;
  store.add(with_energy(-3));
  for (int i = 0; i < 100; ++i) store.add(with_energy(-2 + 1e-3 * i));
  ASSERT_EQ(store.samples().size(), SampleStore::capacity);
  EXPECT_EQ(store.samples().front().energy_per_atom(), -3);
  EXPECT_THAT(store.varied(2), testing::ElementsAre(SampleStore::capacity - 1, 0));
}

TEST(SampleStore, ComesBackFromItsArraysAndRefusesDamagedOnes) {
  SampleStore store;
  Sample sample = sample_of(large_frame({5, 5, 5}));
  sample.notable[7] = true;
  store.add(sample);
  NamedArrays arrays = store.to_arrays();
  const Sample read = SampleStore(arrays, small_model()).samples().at(0);
  EXPECT_TRUE(read.frame == sample.frame && read.core == sample.core &&
              read.notable == sample.notable);
  arrays["0.atoms"].values[3] = 2;
  EXPECT_THROW(SampleStore(arrays, small_model()), Error);
  arrays.erase("0.atoms");
  EXPECT_THROW(SampleStore(arrays, small_model()), Error);
}

}  // namespace
}  // namespace dpsinter::tune
