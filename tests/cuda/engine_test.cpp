// The cuda engine against the reference engine and DeePMD-kit's numbers.
#include "compress/workshop.h"
#include "device.h"
#include "engine/cuda/module/obstacle.h"
#include "formats/model_file.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class CudaFamilies : public testing::TestWithParam<ModelSpec> {};

TEST_P(CudaFamilies, AgreeWithAndWithoutTables) {
  const Model model = random_model(GetParam());
  expect_gpu_agrees(model, {random_frame(model, 14)});
  expect_gpu_agrees(model, {random_frame(model, 5)}, /*tables=*/false);
}

TEST_P(CudaFamilies, AgreeWithTooFewSlotsAndExcludedPairsAndPairsCloserThanTheTables) {
  ModelSpec spec = GetParam();
  spec.sel = {3, 5, 4};
  Model model = random_model(spec);
  model.blocks[0].pairs[1].exclusion = Exclusion::hidden;
  model.blocks[0].pairs[5].exclusion = Exclusion::erased;
  if (model.blocks[0].pooled()) model.blocks[0].pairs[6].exclusion = Exclusion::filled;
  model.min_neighbor_distance = 3;
  model.max_neighbors = 13;
  expect_gpu_agrees(model, {random_frame(model, 14)});
}

TEST_P(CudaFamilies, AgreeWithAGuard) {
  const Model plain = random_model(GetParam());
  const Frame frame = random_frame(plain, 12);
  expect_gpu_agrees(with_random_guard(plain, frame), {frame});
}

TEST(CudaEngine, GivesUnknownTypesAndParametersToTheOriginal) {
  const Model plain = random_model({.embedding = {5, 10}, .fparam = 1, .aparam = 1});
  const Frame frame = random_frame(plain, 12);
  Model model = with_random_guard(plain, frame);
  model.guard.value().regions[1] = {};
  Frame outside = frame;
  outside.aparam[0] = 1e3;
  expect_gpu_agrees(model, {frame, outside, frame});
}

INSTANTIATE_TEST_SUITE_P(Each, CudaFamilies, testing::ValuesIn(covered_families()));

TEST(CudaEngine, AgreesForEveryActivation) {
  for (const char* name :
       {"none", "sigmoid", "softplus", "relu", "relu6", "gelu", "silu", "silut:0.3"}) {
    SCOPED_TRACE(name);
    const Model model =
        random_model({.sel = {40},
                      .embedding = {4, 8},
                      .activation = deepmd_activation(name).value_or(Activation())});
    expect_gpu_agrees(model, {random_frame(model, 4)});
  }
}

TEST(CudaEngine, AgreesForOddShapes) {
  for (const ModelSpec& spec : std::vector<ModelSpec>{
           {.embedding = {1, 1}, .axes = 1, .fitting = {1, 2}},
           {.sel = {40}, .embedding = {17, 34}, .axes = 34, .fitting = {}},
           {.embedding = {3, 6}, .axes = 3, .fitting = {36}, .subtract_vacuum = true},
           {.sel = {3, 0, 20}, .embedding = {3, 6}, .axes = 3, .fitting = {18, 5}}}) {
    const Model model = random_model(spec);
    expect_gpu_agrees(model, {random_frame(model, 6)});
  }
}

TEST(CudaEngine, AgreesForASharedNetWhoseTypesDifferInVacuumAndExclusion) {
  const Model model = with_varied_head(random_model({.sel = {9, 9, 9}, .embedding = {3, 6}}));
  expect_gpu_agrees(model, {random_frame(model, 6)});
}

TEST(CudaEngine, MeetsNewTypesAsTheyCome) {
  const Model model = random_model({.sel = {9, 9, 9, 9, 9}, .embedding = {3, 6}});
  std::vector<Frame> frames(3, random_frame(model, 10));
  frames[0].types.assign(10, 4);
  frames[1].types.assign(10, 1);
  expect_gpu_agrees(model, frames);
}

TEST(CudaEngine, RunsEveryCompressedForm) {
  const Workshop workshop({.embedding = {5, 10}, .fitting = {32, 32}});
  for (const char* recipe :
       {"[{name: radial_rank, rank: 6, axes: 2}, {name: tabulate, order: 4, tolerance: 0.01}, "
        "{name: prune, neurons: 16}, {name: low_rank, rank: 4}, half]",
        "[quantize]",
        "{algorithms: [{name: quantize_aware, activations: true}], training: {steps: 2}}"}) {
    SCOPED_TRACE(recipe);
    const Model model = workshop.run(recipe);
    ASSERT_NE(model.head().nets, workshop.model.head().nets);
    // The dimer is closer than the tables reach.
    expect_gpu_agrees(model, {random_frame(model, 6), dimer(0.3)});
  }
}

void expect_numbers_of_deepmd(const fs::path& file, const fs::path& reference,
                              std::size_t& covered) {
  SCOPED_TRACE(file.string());
  const auto model = share(load_model(file));
  if (!is_covered(*model)) {
    EXPECT_THAT(error_of([&] { make_evaluator(model, {.engine = Engine::cuda}); }),
                HasSubstr("does not run se_atten with attention"));
    return;
  }
  // DeePMD-kit's own arithmetic in those types is further off than any tolerance.
  if (model->precision() < DType::float32) return;
  ++covered;
  for (const DType precision : {DType::float64, DType::float32}) {
    expect_reference_values(
        *make_evaluator(model, {.engine = Engine::cuda, .precision = precision}), reference,
        model->precision() == DType::float32);
  }
}

TEST(CudaFixtures, GiveTheNumbersOfDeepmdKit) {
  std::size_t covered = 0;
  for (const fs::path& file : fixture_models())
    expect_numbers_of_deepmd(file, file.parent_path() / "reference", covered);
  EXPECT_GE(covered, 30U);
}

class CorpusOnCuda : public testing::TestWithParam<std::string> {};

TEST_P(CorpusOnCuda, MeetsItsTolerances) {
  SKIP_WITHOUT_SHARED();
  std::size_t covered = 0;
  for (const fs::path& folder : fs::directory_iterator(shared_folder() / "corpus" / GetParam())) {
    if (!fs::exists(folder / "reference")) continue;
    for (const fs::path& file : fs::directory_iterator(folder)) {
      if (file.stem() == "model") expect_numbers_of_deepmd(file, folder / "reference", covered);
    }
  }
  EXPECT_GT(covered, 0U);
}

INSTANTIATE_TEST_SUITE_P(Corpus, CorpusOnCuda,
                         testing::Values("benchmark", "published", "variants"),
                         [](const auto& test) { return test.param; });

TEST(CudaEngine, KeepsToItsMemoryAndThenAllocatesNoMore) {
  for (const bool tables : {true, false}) {
    const auto model = share(random_model({.sel = {20, 20}, .rcut = 3, .embedding = {3, 6}}));
    const Frame frame = random_frame(*model, 120);
    const Result expected = make_evaluator(model)->compute(frame);
    Watch whole, parts;
    cuda::make_engine(model, {.tables = tables}, watched_gpu(whole))->compute(frame);
    const auto gpu = cuda::make_engine(model, {.tables = tables}, watched_gpu(parts, 60'000));
    EXPECT_TRUE(agree(expected, gpu->compute(frame), 1e-9));
    EXPECT_LT(parts.most_bytes, 240'000U);
    EXPECT_GT(whole.most_bytes, 2 * parts.most_bytes);
    if (!tables) continue;
    gpu->compute(frame);
    const std::size_t before = parts.allocations;
    gpu->compute(frame);
    EXPECT_EQ(parts.allocations, before);
  }
}

// On a GPU this has a million atoms, in many chunks, whose warps truly add at the same time.
TEST(CudaEngine, GivesEachCopyInASupercellTheSameForces) {
  const auto model = share(random_model({.embedding = {5, 10}}));
  const Frame cell = random_frame(*model, 16);
  const Result expected = make_evaluator(model)->compute(cell);
  for (const auto& [precision, tolerance] :
       {std::pair(DType::float64, 1e-8), std::pair(DType::float32, 1e-4)}) {
    const auto gpu = make_evaluator(model, {.engine = Engine::cuda, .precision = precision});
    const std::size_t side = is_emulated(*gpu) ? 2 : 40;
    const Result found = gpu->compute(replicate(cell, {side, side, side}));
    double worst = 0;
    for (auto rest = std::span(found.forces); !rest.empty(); rest = rest.subspan(3 * cell.size()))
      worst = std::max(worst, largest_difference(rest.first(3 * cell.size()), expected.forces));
    EXPECT_LT(worst, tolerance);
    EXPECT_NEAR(found.virial[1] / std::pow(side, 3), expected.virial[1], 10 * tolerance);
  }
}

TEST(CudaEngine, GoesOnAfterALackOfMemory) {
  const auto model = share(random_model({.embedding = {3, 6}}));
  const Frame small = random_frame(*model, 5);
  const Frame large = random_frame(*model, 40);
  Watch watch;
  auto gpu = cuda::make_engine(model, {}, watched_gpu(watch));
  for (const std::size_t more : {0, 1000, 10'000}) {
    watch.byte_limit = watch.bytes + more;
    EXPECT_THAT(error_of([&] { gpu->compute(large); }), HasSubstr("limit of memory"));
  }
  watch.byte_limit = ~std::size_t{0};
  for (const Frame& frame : {large, small})
    EXPECT_TRUE(agree(make_evaluator(model)->compute(frame), gpu->compute(frame), 1e-9));
  gpu.reset();
  EXPECT_EQ(watch.bytes, 0U);
}

TEST(CudaEngine, RefusesAGpuThatDiffersFromTheCpu) {
  for (const DType precision : {DType::float64, DType::float32}) {
    const auto verdict = [&](const char* activation, std::size_t bad_products) {
      Watch watch{.bad_products = bad_products};
      const ModelSpec spec{.embedding = {3, 6},
                           .activation = deepmd_activation(activation).value_or(Activation())};
      return error_of([&] {
        cuda::make_engine(share(random_model(spec)), {.precision = precision}, watched_gpu(watch));
      });
    };
    EXPECT_THAT(verdict("tanh", 4), HasSubstr("differs from the CPU"));
    EXPECT_THAT(verdict("relu", 1000), HasSubstr("differs from the CPU"));
    EXPECT_EQ(verdict("relu", 4), "(no error)");
  }
  Watch watch{.bad_groups = 1000};
  const auto model = share(random_model({.embedding = {3, 6}}));
  EXPECT_THAT(error_of([&] { cuda::make_engine(model, {}, watched_gpu(watch)); }),
              HasSubstr("differs from the CPU"));
}

TEST(CudaEngine, TakesAsManyLaunchesForSixteenElementsAsForOneAndWaitsOnce) {
  std::vector<std::size_t> launches;
  for (const std::size_t elements : {1, 2, 16}) {
    const auto model = share(random_model({.sel = std::vector<std::size_t>(elements, 30),
                                           .embedding = {2, 4},
                                           .axes = 2,
                                           .fitting = {4, 4}}));
    Frame frame = random_frame(*model, 32);
    for (std::size_t atom = 0; atom < frame.size(); ++atom)
      frame.types[atom] = static_cast<int>(atom % elements);
    Watch watch;
    const auto gpu = cuda::make_engine(model, {}, watched_gpu(watch));
    gpu->compute(frame);
    watch.launches = watch.waits = 0;
    EXPECT_TRUE(agree(make_evaluator(model)->compute(frame), gpu->compute(frame), 1e-9));
    EXPECT_EQ(watch.waits, 1U) << elements;
    launches.push_back(watch.launches);
  }
  EXPECT_THAT(launches, testing::Each(launches[0]));
  RecordProperty("launches", static_cast<int>(launches[0]));
}

TEST(CudaEngine, IsRightWhenAStepSuddenlyHasAClosePairAndThenWaitsOnceAgain) {
  Model model = random_model({.embedding = {3, 6}});
  model.min_neighbor_distance = 1.2;
  const Frame usual = random_frame(model, 10);
  Frame close = usual;
  close.positions[4] = add(usual.positions[1], {0.3, 0, 0});
  Watch watch;
  const auto gpu = cuda::make_engine(share(model), {}, watched_gpu(watch));
  std::vector<std::size_t> waits;
  for (const Frame& frame : {usual, usual, close, usual, usual}) {
    watch.waits = 0;
    EXPECT_TRUE(agree(make_evaluator(share(model))->compute(frame), gpu->compute(frame), 1e-9));
    waits.push_back(watch.waits);
  }
  EXPECT_THAT(waits, testing::ElementsAre(testing::_, 1, testing::Gt(2), testing::_, 1));
}

TEST(CudaEngine, DoesNotSpeculateAgainAndAgainOnALastingClosePairUnderAGuard) {
  Model plain = random_model({.embedding = {3, 6}});
  plain.min_neighbor_distance = 1.2;
  Frame frame = random_frame(plain, 12);
  const auto model = share(with_random_guard(plain, frame));
  frame.positions[4] = add(frame.positions[1], {0.3, 0, 0});
  Watch watch;
  const auto gpu = cuda::make_engine(model, {}, watched_gpu(watch));
  std::vector<std::size_t> launches;
  for (const bool descriptor : {true, true, false, false}) {
    watch.launches = 0;
    gpu->compute(frame, {.descriptor = descriptor});
    launches.push_back(watch.launches);
  }
  EXPECT_EQ(launches[3], launches[1]);
}

TEST(CudaModule, BlamesTheCardOnlyIfItIsTooOld) {
  EXPECT_THAT(cuda::unloadable_message(75, 13000, 13000, ""), HasSubstr("capability is 7.5"));
  EXPECT_THAT(cuda::unloadable_message(100, 12020, 12080, "bad PTX"),
              testing::StartsWith("the NVIDIA driver is for CUDA 12.2, and this build needs 12.8"));
  EXPECT_THAT(cuda::unloadable_message(90, 13000, 13000, "no image"), HasSubstr("9.0: no image"));
}

}  // namespace
}  // namespace dpsinter::test
