// The CPU engine against the reference engine, in every precision and instruction set.
#include <random>

#include "engine/cpu/storage.h"
#include "support/files.h"
#include "support/models.h"
#include "tables/pair_table.h"

namespace dpsinter::test {
namespace {

using Kind = Activation::Kind;

void expect_agreement(const Model& plain, std::size_t atoms = 14) {
  const auto model = share(plain);
  const Frame frame = random_frame(plain, atoms);
  const Request everything{.atomic_virial = true, .descriptor = true};
  const Result expected =
      make_evaluator(model, {.engine = Engine::reference})->compute(frame, everything);
  for (EngineOptions options : every_engine()) {
    if (options.engine == Engine::reference) continue;
    for (const bool tables : {true, false}) {
      options.tables = tables;
      const double tolerance = options.precision == DType::float32 ? 5e-5 : 1e-9;
      EXPECT_TRUE(
          agree(expected, make_evaluator(model, options)->compute(frame, everything), tolerance))
          << name_of(options) << (tables ? " with tables" : " without tables");
    }
  }
}

TEST(Agreement, EveryActivation) {
  for (const Kind kind : {Kind::linear, Kind::tanh, Kind::sigmoid, Kind::softplus, Kind::relu,
                          Kind::relu6, Kind::gelu, Kind::gelu_tf, Kind::silu, Kind::silut}) {
    SCOPED_TRACE(name_of(kind));
    const Dual corner = activate({Kind::silu}, 0.7);
    const Activation activation =
        kind == Kind::silut ? Activation{kind, 0.7, corner.slope, corner.value} : Activation{kind};
    expect_agreement(random_model({.sel = {40}, .embedding = {4, 8}, .activation = activation}), 6);
  }
}

TEST(Agreement, WidthsAroundTheVectorWidths) {
  for (const std::size_t width : {1, 2, 7, 8, 9, 16, 17, 33}) {
    SCOPED_TRACE(width);
    expect_agreement(random_model({.sel = {40},
                                   .embedding = {(width + 1) / 2, width},
                                   .axes = width / 2 + 1,
                                   .fitting = {width, 2 * width}}),
                     6);
  }
}

TEST(Agreement, AsManyAxesAsChannels) {
  expect_agreement(random_model({.embedding = {9, 18}, .axes = 18}));
}

TEST(Agreement, SeveralBatchesOfEachType) {
  expect_agreement(random_model({.embedding = {3, 6}}), 330);
}

TEST(Agreement, AResidualFirstLayer) {
  expect_agreement(random_model({.embedding = {3, 6}, .axes = 3, .fitting = {18, 5}}));
  expect_agreement(random_model({.embedding = {3, 6}, .axes = 3, .fitting = {36}}));
}

TEST(Agreement, AFittingNetWithNoHiddenLayer) { expect_agreement(random_model({.fitting = {}})); }

TEST(Agreement, ASharedNetWhoseTypesDifferInVacuumAndExclusion) {
  for (const std::size_t fparam : {0, 2})
    expect_agreement(with_varied_head(random_model({.sel = {20, 20, 20}, .fparam = fparam})));
}

TEST(Agreement, AnExcludedTypeGetsItsBiasAlone) {
  const auto model = share(with_varied_head(random_model({.sel = {20, 20, 20}})));
  const Frame frame = random_frame(*model, 6);
  const Result result = make_evaluator(model, {.engine = Engine::reference})->compute(frame);
  ASSERT_EQ(frame.types[2], 2);
  EXPECT_EQ(result.atomic_energy[2], model->head().bias[2]);
}

TEST(Agreement, VacuumEnergiesWithAndWithoutParameters) {
  expect_agreement(random_model({.subtract_vacuum = true}));
  expect_agreement(random_model({.fparam = 2, .aparam = 3, .subtract_vacuum = true}));
}

TEST(Agreement, TwoBlocksWithTheirOwnCutoffs) {
  expect_agreement(random_model({.aparam = 1, .second_rcut = 2.9}));
}

TEST(Agreement, ExcludedPairsAndTypesWithTooFewSlots) {
  Model model = random_model({.sel = {3, 0, 20}, .embedding = {4, 8}});
  Block& block = model.blocks[0];
  for (const std::size_t pair : {2, 6, 7, 8}) block.pairs[pair].embedding.reset();
  expect_agreement(model);
}

TEST(Agreement, TablesOfEveryOrderAndOfManyIntervals) {
  for (const std::size_t order : {5, 8, 11, 16}) {
    SCOPED_TRACE(order);
    Model model = random_model({.sel = {40}, .embedding = {3, 6}});
    Block& block = model.blocks[0];
    block.pairs[0].table =
        make_table(model, *function_of(block, 0, 0), {.order = order, .tolerance = 1e-6});
    ASSERT_GT(block.pairs[0].table->intervals(), order == 5 ? 2 * cpu::max_lanes : 1);
    const auto shared = share(model);
    const Frame frame = random_frame(model, 30);
    const Result expected = make_evaluator(shared, {.engine = Engine::reference})->compute(frame);
    for (const EngineOptions& options : every_engine())
      EXPECT_TRUE(agree(expected, make_evaluator(shared, options)->compute(frame), 5e-5))
          << name_of(options);
  }
}

TEST(Agreement, ManyTypesShareOneTable) {
  for (const std::size_t layers : {0, 1}) {
    Model model = random_model({.sel = std::vector<std::size_t>(8, 10),
                                .embedding = {5, 10},
                                .family = SeAtten{.smooth = true},
                                .attention_layers = layers,
                                .types = TypeMode::strip,
                                .two_sided = true,
                                .damping = Damping::quintic});
    ASSERT_TRUE(shares_table(model.blocks[0], model.ntypes));
    expect_agreement(model, 24);
    // A frame of few types gets the pairs' own tables, whatever came before it.
    const auto engine = make_evaluator(share(model));
    const Result few = engine->compute(random_frame(model, 3));
    EXPECT_EQ(engine->compute(random_frame(model, 24)),
              make_evaluator(share(model))->compute(random_frame(model, 24)));
    EXPECT_EQ(few, engine->compute(random_frame(model, 3)));
    // Now many pairs are closer than the table reaches.
    model.min_neighbor_distance = 3;
    expect_agreement(model, 16);
  }
}

class Families : public testing::TestWithParam<ModelSpec> {};

TEST_P(Families, Agree) { expect_agreement(random_model(GetParam())); }

TEST_P(Families, AgreeWithTooFewSlotsAndExcludedPairs) {
  ModelSpec spec = GetParam();
  spec.sel = {3, 5, 4};
  Model model = random_model(spec);
  model.blocks[0].pairs[1].exclusion = Exclusion::hidden;
  model.blocks[0].pairs[5].exclusion = Exclusion::erased;
  expect_agreement(model);
}

TEST_P(Families, AgreeOnPairsThatAreCloserThanTheTables) {
  Model model = random_model(GetParam());
  model.min_neighbor_distance = 3;
  expect_agreement(model, 8);
}

INSTANTIATE_TEST_SUITE_P(Agreement, Families, testing::ValuesIn(every_family()));

template <typename T>
void expect_exact_products(const cpu::Kernels<T>& kernels) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::size_t rows = 1 + random() % 20;
    const std::size_t depth = 1 + random() % (trial % 4 == 0 ? 700 : 9);
    const std::size_t columns = 1 + random() % (trial % 3 == 0 ? 8 : 70);
    // Small integers make every order of summation exact.
    const auto element = [](std::size_t k, std::size_t n) {
      return static_cast<T>((7 * k + n * n) % 11) - 5;
    };
    const cpu::PackedMatrix<T> b(kernels, depth, columns, element);
    cpu::Buffer<T> left;
    cpu::Buffer<T> out;
    const cpu::Rows<T> a = rows_in(left, rows, depth);
    const cpu::Rows<T> c = rows_in(out, rows, columns);
    for (T& value : left) value = static_cast<T>(random() % 9);
    kernels.multiply(b.product(a, c, rows));
    for (std::size_t i = 0; i < rows * columns; ++i) {
      T sum = 0;
      for (std::size_t k = 0; k < depth; ++k) sum += a[i / columns][k] * element(k, i % columns);
      ASSERT_EQ(c[i / columns][i % columns], sum) << rows << " by " << depth << " by " << columns;
    }
  }
}

TEST(Kernels, ProductsOfEveryShape) {
  for (const std::string& set : cpu::instruction_sets()) {
    SCOPED_TRACE(set);
    expect_exact_products(*cpu::find_kernels<float>(set));
    expect_exact_products(*cpu::find_kernels<double>(set));
  }
}

TEST(Engines, AModelRunsInThePrecisionItIsStoredIn) {
  Model model = random_model();
  EXPECT_EQ(make_evaluator(share(model))->info().precision, DType::float64);
  for (const DType dtype : {DType::float32, DType::float16}) {
    for_each_array(model, [&](const std::string&, Role role, Array& array) {
      if (role != Role::exact) array.cast(dtype);
    });
    EXPECT_EQ(make_evaluator(share(model))->info().precision, DType::float32);
  }
  EXPECT_EQ(make_evaluator(share(model), {.precision = DType::float64})->info().precision,
            DType::float64);
}

TEST(Engines, AnInstructionSetThatIsNotThereIsRefused) {
  EXPECT_THAT(error_of([] { make_evaluator(share(random_model()), {.instruction_set = "mmx"}); }),
              testing::HasSubstr("\"mmx\" is not available"));
}

}  // namespace
}  // namespace dpsinter::test
