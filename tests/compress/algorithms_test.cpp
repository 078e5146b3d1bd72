#include "compress/comparison.h"
#include "formats/model_file.h"
#include "measure/probes.h"
#include "model/select_types.h"
#include "recipes.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {
namespace {

using testing::HasSubstr;

constexpr TableOptions in_float32{.precision = DType::float32};

const Block& block_of(const Model& model, std::size_t index = 0) { return model.blocks[index]; }

double reach_of(const Model& model, std::size_t centre, std::size_t neighbor) {
  return table_reach(function_of(block_of(model), centre, neighbor).value(),
                     block_of(model).pair(centre, neighbor).table.value());
}

TEST(Compress, EveryPartOfTheModelSurvives) {
  const Model model =
      random_model({.fparam = 2, .aparam = 1, .subtract_vacuum = true, .second_rcut = 3});
  const Model small = compressed(model, in_float32);
  EXPECT_EQ(small.precision(), DType::float32);
  EXPECT_TRUE(block_of(small, 0).pairs[1].table && block_of(small, 1).pairs[1].table);
  EXPECT_EQ(small.fparam, model.fparam);
  EXPECT_EQ(small.head().inner_bias, model.head().inner_bias);
  EXPECT_EQ(small.head().nets[1].layers.back().bias, model.head().nets[1].layers.back().bias);
  const Frame frame = random_frame(model, 20);
  EXPECT_TRUE(agree(make_evaluator(share(model))->compute(frame),
                    make_evaluator(share(small))->compute(frame), 5e-5));
}

TEST(Compress, ItsOwnOutputDoesNotChange) {
  for (const TableOptions& options : {in_float32, TableOptions{}, TableOptions{.step = 0.5}}) {
    for (const auto kind : {Activation::Kind::tanh, Activation::Kind::relu}) {
      const Model once = compressed(random_model({.activation = {kind}}), options);
      EXPECT_TRUE(write_dps(compressed(once, options)) == write_dps(once));
    }
  }
}

TEST(Compress, EveryFamilyGetsTablesAndKeepsItsNumbers) {
  for (const ModelSpec& spec : every_family()) {
    const Model model = random_model(spec);
    const Model small = compressed(model, in_float32);
    EXPECT_NE(has_tables(small), model.blocks[0].is_dpa4c());
    const Frame frame = random_frame(model, 10);
    EXPECT_TRUE(agree(make_evaluator(share(model), {.engine = Engine::reference})->compute(frame),
                      make_evaluator(share(small))->compute(frame), 5e-5));
  }
}

TEST(Compress, AModelOfAHundredElementsStoresNoTables) {
  const Model model = random_model({.sel = std::vector<std::size_t>(100, 1),
                                    .fitting = {3},
                                    .family = SeAtten{},
                                    .types = TypeMode::strip,
                                    .two_sided = true,
                                    .damping = Damping::quintic});
  const Model small = compressed(model, in_float32);
  EXPECT_FALSE(has_tables(small));
  const Frame frame = random_frame(model, 3);
  EXPECT_TRUE(agree(make_evaluator(share(model), {.engine = Engine::reference})->compute(frame),
                    make_evaluator(share(small))->compute(frame), 5e-5));
}

TEST(SelectTypes, TheTypesThatStayKeepTheirNumbers) {
  const std::vector<std::size_t> kept = {2, 0};
  for (ModelSpec spec : every_family()) {
    spec.sel = {6, 20, 30};
    Model model = random_model(spec);
    model.blocks[0].pairs[2].exclusion = Exclusion::hidden;
    const Model cut = select_types(model, kept);
    EXPECT_THAT(cut.type_map, testing::ElementsAre("E2", "E0"));
    Frame frame = random_frame(cut, 12);
    const Result found = make_evaluator(share(compressed(cut, {})))->compute(frame);
    for (int& type : frame.types) type = static_cast<int>(kept[type]);
    EXPECT_TRUE(agree(make_evaluator(share(model), {.engine = Engine::reference})->compute(frame),
                      found, 1e-8));
  }
}

TEST(Compress, TheHistoryRecordsEachStep) {
  const Model small = compressed(random_model(), in_float32);
  EXPECT_THAT(small.history,
              testing::ElementsAre(
                  Step{"tabulate", R"({"extrapolate":2.0,"precision":"float32","step":0.0})"},
                  Step{"cast", R"({"precision":"float32"})"}));
}

TEST(Compress, AReluEmbeddingGetsNoTable) {
  const Model small = compressed(load_model(fixture("models/relu/model.pb")), in_float32);
  for (const TypePair& pair : block_of(small).pairs) EXPECT_FALSE(pair.table);
}

TEST(Compress, PairsCloserThanTheTableGoThroughTheNetwork) {
  Model model = random_model();
  model.min_neighbor_distance = 2;
  const Model small = compressed(model, {.extrapolate = 1});
  EXPECT_NEAR(reach_of(small, 0, 1), 2, 1e-9);
  const auto original = make_evaluator(share(model), {.engine = Engine::reference});
  for (const Engine engine : {Engine::reference, Engine::cpu}) {
    const auto evaluator = make_evaluator(share(small), {.engine = engine});
    for (const double r : {0.2, 1.0, 2 - 1e-12, 2.0, 2 + 1e-12, 3.0}) {
      EXPECT_TRUE(agree(original->compute(dimer(r)), evaluator->compute(dimer(r)), 1e-9)) << r;
    }
  }
}

TEST(Compress, ACoarseStepIsReportedWithItsMeanShift) {
  Model sharp = random_model();
  for (Embedding& embedding : sharp.blocks[0].embeddings) {
    for (double& weight : std::get<Network>(embedding).layers[0].weight.values) weight *= 12;
  }
  const auto original = share(sharp);
  const auto coarse = share(compressed(sharp, {.step = 1.0}));
  const System data{"data", {}, {random_frame(sharp, 20)}};
  const Errors reported = compare(original, coarse, {data}, 1).after.from_original;

  const auto energy = [&](const auto& model) {
    return make_evaluator(model, {.engine = Engine::reference})->compute(data.frames[0]).energy;
  };
  const double shift = (energy(coarse) - energy(original)) / 20;
  EXPECT_GT(std::abs(shift), 1e-6);
  EXPECT_NEAR(reported.energy_per_atom.mean(), shift, 1e-10);
  EXPECT_GT(reported.force.rmse(), 1e-4);
}

TEST(Compress, TenTypesAndAShortLeastDistanceStayUnder100MB) {
  Model model = random_model({.sel = std::vector<std::size_t>(10, 20),
                              .rcut = 6,
                              .embedding = {25, 50, 100},
                              .axes = 16,
                              .fitting = {240, 240, 240}});
  model.min_neighbor_distance = 0.3;
  const Model small = compressed(model, in_float32);
  EXPECT_LT(write_dps(small).size(), 100'000'000U);
  for (std::size_t pair = 0; pair < 100; ++pair)
    EXPECT_LT(reach_of(small, pair / 10, pair % 10), 0.3);
}

TEST(Compress, ABareModelNeedsNoScriptDataOrTypeMap) {
  Model bare = load_model(fixture("models/params/model.pb"));
  bare.type_map.clear();
  bare.training_script.clear();
  bare.min_neighbor_distance.reset();
  const Comparison comparison = compare(share(bare), share(compressed(bare, in_float32)), {}, 2);
  EXPECT_TRUE(comparison.on_probes);
  EXPECT_GT(comparison.rms, 1e-4);
  EXPECT_GT(comparison.after.from_original.force.rmse(), 0);
  EXPECT_LT(comparison.after.from_original.force.rmse(), 1e-4);
}

TEST(Compress, ProbesHaveEveryTypeAndAreTheSameEachTime) {
  const auto evaluator = make_evaluator(share(random_model({.sel = {40, 3, 20}})));
  const System probes = make_probes(*evaluator);
  EXPECT_TRUE(probes.frames == make_probes(*evaluator).frames);
  for (const Frame& frame : probes.frames)
    EXPECT_THAT(frame.types, testing::IsSupersetOf({0, 1, 2}));
}

TEST(Compress, BadConfigurationsAndWeightsAreRefused) {
  EXPECT_THAT(error_of([] { make_tabulate({.extrapolate = 0.5}); }),
              HasSubstr("extrapolate is 0.5"));
  EXPECT_THAT(error_of([] { make_tabulate({.step = NAN}); }), HasSubstr("step is nan"));
  Model model = random_model();
  model.head().nets[0].layers[1].weight.values[0] = 1e60;
  EXPECT_EQ(error_of([&] { compressed(model, in_float32); }),
            "cast: fitting.0.layer.1.weight holds a value too large for float32");
}

}  // namespace
}  // namespace dpsinter::test
