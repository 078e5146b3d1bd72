// Training on the device against the CPU's learner.
#include <random>

#include "compress/workshop.h"
#include "device.h"
#include "formats/model_file.h"
#include "train/cuda/cuda_learner.h"

namespace dpsinter::test {
namespace {

using train::Slot;

// Both learners, with a loss that is a random linear function of every prediction.
class Twins {
 public:
  Twins(const Model& model, std::vector<Frame> frames, train::LearnerOptions options,
        std::size_t chunk_bytes = 1 << 28)
      : wide_(options.precision == DType::float64),
        gpu(train::make_cuda_learner(model, options, watched_gpu(watch_, chunk_bytes))) {
    options.precision = DType::float64;
    cpu = train::make_cpu_learner(gpu->model(), options);
    system.frames = std::move(frames);
    std::mt19937 random(1);
    const auto draw = [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); };
    for (const Frame& frame : system.frames) {
      batch.push_back({&system, batch.size()});
      train::Sensitivity& by = by_frame_.emplace_back(frame.size());
      by.energy = draw();
      for (const std::span<double> values :
           {std::span<double>(by.virial), std::span(by.forces), std::span(by.atomic_energy)})
        std::ranges::generate(values, draw);
    }
  }

  void expect_same_gradient() {
    const std::span<const Result> expected = cpu->predict(batch);
    const std::span<const Result> found = gpu->predict(batch);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      EXPECT_TRUE(agree(expected[index], found[index], wide_ ? 1e-8 : 2e-4));
      EXPECT_EQ(expected[index].overflowed_atoms, found[index].overflowed_atoms);
    }
    cpu->backpropagate(by_frame_);
    gpu->backpropagate(by_frame_);
    expect_same(Slot::gradient);
  }

  void expect_same(Slot slot) const {
    ASSERT_EQ(gpu->names(), cpu->names());
    std::size_t nonzero = 0;
    for (const std::string& name : cpu->names()) {
      const std::vector<double> expected = cpu->read(slot, name).values;
      const double size = largest_difference(expected, std::vector<double>(expected.size()));
      EXPECT_LE(largest_difference(gpu->read(slot, name).values, expected),
                wide_ ? 1e-7 * size + 1e-9 : 1e-3 * size + 1e-5)
          << name;
      nonzero += size > 1e-6 ? 1 : 0;
    }
    EXPECT_GT(5 * nonzero, cpu->names().size());
  }

 private:
  Watch watch_;
  bool wide_;
  std::vector<train::Sensitivity> by_frame_;

 public:
  std::unique_ptr<train::Learner> gpu, cpu;
  System system{"frames"};
  train::Batch batch;
};

void expect_same_gradients(const Model& model, DType precision = DType::float64) {
  Twins(model, {random_frame(model, 6, 1), random_frame(model, 3, 2)}, {precision})
      .expect_same_gradient();
}

class CudaGradient : public testing::TestWithParam<ModelSpec> {};

TEST_P(CudaGradient, IsThatOfTheCpu) {
  for (const DType precision : {DType::float64, DType::float32})
    expect_same_gradients(random_model(GetParam()), precision);
}

TEST_P(CudaGradient, IsThatOfTheCpuWithTooFewSlotsAndExcludedPairsAndAnAbsentType) {
  ModelSpec spec = GetParam();
  spec.sel = {3, 9, 4, 2};
  Model model = random_model(spec);
  model.blocks[0].pairs[1].exclusion = Exclusion::hidden;
  model.blocks[0].pairs[6].exclusion = Exclusion::erased;
  if (model.blocks[0].pooled()) model.blocks[0].pairs[8].exclusion = Exclusion::filled;
  Frame frame = random_frame(model, 12);
  std::ranges::replace(frame.types, 3, virtual_type);
  Twins(model, {frame}, {DType::float64}).expect_same_gradient();
}

TEST_P(CudaGradient, IsThatOfTheCpuThroughFixedTables) {
  const Model model =
      Workshop(GetParam())
          .run("[{name: radial_rank, rank: 6, axes: 2}, {name: low_rank, rank: 4}]");
  ASSERT_TRUE(has_tables(model));
  Frame close = random_frame(model, 4);
  close.positions[1] = add(close.positions[0], {0.2, 0.2, 0.2});
  Twins(model, {random_frame(model, 6), close}, {DType::float64}).expect_same_gradient();
}

INSTANTIATE_TEST_SUITE_P(Each, CudaGradient, testing::ValuesIn(covered_families()));

TEST(CudaLearner, MatchesForEveryActivation) {
  for (const char* name :
       {"none", "sigmoid", "softplus", "relu", "relu6", "gelu", "silu", "silut:0.3"}) {
    SCOPED_TRACE(name);
    expect_same_gradients(
        random_model({.sel = {20},
                      .embedding = {3, 6},
                      .fitting = {5, 5, 10},
                      .activation = deepmd_activation(name).value_or(Activation())}));
  }
}

TEST(CudaFixtures, HaveTheGradientsOfTheCpu) {
  for (const std::filesystem::path& file : fixture_models()) {
    SCOPED_TRACE(file.string());
    const Model model = load_model(file);
    if (is_covered(model)) expect_same_gradients(model);
  }
}

TEST(CudaLearner, MatchesInMoreChunksThanItKeeps) {
  const Model model = random_model({.embedding = {3, 6}, .aparam = 1, .short_range = true});
  Twins twins(model, {random_frame(model, 9, 1), random_frame(model, 7, 2)}, {DType::float64}, 1);
  twins.expect_same_gradient();
}

TEST(CudaLearner, TakesTheStepsOfTheCpuWithSomeArraysFixed) {
  const Model model = random_model({.embedding = {3, 6}, .second_rcut = 3});
  const auto trains = [](const std::string& name) {
    return !name.starts_with("descriptor.1.") && name.find(".layer.1.") == std::string::npos;
  };
  Twins twins(model, {random_frame(model, 6)}, {.precision = DType::float64, .trains = trains});
  train::Communicator alone;
  for (std::size_t step = 1; step <= 3; ++step) {
    twins.expect_same_gradient();
    for (const auto& learner : {twins.cpu.get(), twins.gpu.get()})
      learner->update({1e-3, 0.9, 0.99, step, step == 2 ? 0.5 : 0}, alone);
  }
  for (const Slot slot : {Slot::weight, Slot::first_moment, Slot::second_moment})
    twins.expect_same(slot);
  const Frame& frame = twins.system.frames[0];
  EXPECT_TRUE(agree(make_evaluator(share(twins.gpu->model()))->compute(frame),
                    twins.gpu->predict(twins.batch)[0], 1e-8));
}

TEST(CudaLearner, NamesTheFrameAtFaultAndRefusesABadGpu) {
  const Model model = random_model({.embedding = {3, 6}});
  Twins twins(model, {random_frame(model, 4), dimer(0)}, {});
  EXPECT_EQ(error_of([&] { twins.gpu->predict(twins.batch); }),
            "frames, frame 1: atoms 0 and 1 are at the same point");
  Watch watch{.bad_products = 1000};
  EXPECT_THAT(error_of([&] { train::make_cuda_learner(model, {}, watched_gpu(watch)); }),
              testing::HasSubstr("differs from the CPU"));
}

}  // namespace
}  // namespace dpsinter::test
