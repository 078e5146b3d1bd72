// The algorithms that need no training.
#include "compress/channels.h"
#include "support/files.h"
#include "workshop.h"

namespace dpsinter::test {
namespace {

std::size_t fitting_bytes(const Model& model) {
  const auto evaluator = make_evaluator(share(model));
  evaluator->compute(random_frame(model, 12));
  return evaluator->profile().net_bytes;
}

// The errors are seeded, so each test pins its own, as a fraction of the RMS force. The margin is
// for the rounding of other instruction sets.
testing::Matcher<double> is_about(double error) { return testing::DoubleNear(error, 0.1 * error); }

// From `distinct` on, the layer's outputs repeat the first ones.
void repeat_outputs(Layer& layer, std::size_t distinct) {
  const std::size_t outputs = layer.outputs();
  for (Array* array : {&layer.weight, &layer.bias, &layer.timestep}) {
    for (std::size_t i = 0; i < array->values.size(); ++i)
      array->values[i] = array->values[i - i % outputs + i % outputs % distinct];
  }
}

// A model with something to spare loses nothing but rounding when just that is removed, and loses
// far more with one less.
void expect_lossless(const Workshop& shop, const std::string& algorithm, std::size_t needed) {
  SCOPED_TRACE(algorithm);
  const auto error = [&](std::size_t size) {
    return shop.error(fmt::format("[{{{}: {}}}]", algorithm, size));
  };
  const double rounding = error(needed);
  EXPECT_LT(rounding, 5e-6);
  EXPECT_GT(error(needed - 1), 10 * rounding);
}

TEST(Reductions, RepeatedChannelsGoWithoutLoss) {
  Workshop shop;
  for (Embedding& embedding : shop.model.blocks[0].embeddings)
    repeat_outputs(std::get<Network>(embedding).layers.back(), 10);
  EXPECT_EQ(shop.run("[{name: radial_rank, rank: 10}]").blocks[0].channels, 10U);
  expect_lossless(shop, "name: radial_rank, rank", 10);
  expect_lossless(shop, "name: prune, multiple: 1, channels", 10);
}

TEST(Reductions, RepeatedNeuronsGoWithoutLoss) {
  Workshop shop;
  for (Network& net : shop.model.head().nets) {
    for (std::size_t layer = 0; layer < 2; ++layer) repeat_outputs(net.layers[layer], 8);
  }
  expect_lossless(shop, "name: prune, multiple: 1, neurons", 8);
  expect_lossless(shop, "name: low_rank, rank", 8);
}

TEST(Reductions, EachIsSmallerInTheEngineCloseAndConservative) {
  const Workshop shop({.fitting = {64, 64}});
  const std::size_t before = fitting_bytes(shop.run("[cast]"));
  for (const auto& [algorithm, error] : std::vector<std::pair<std::string, double>>{
           {"{name: radial_rank, rank: 10}", 8.97e-5},
           {"{name: radial_rank, rank: 12, axes: 2}", 0.0165},
           {"{name: low_rank, rank: 16}", 1.86e-5},
           {"{name: prune, neurons: 48}", 1.84e-3},
           {"{name: prune, channels: 12, axes: 2, multiple: 4}", 0.0290},
           {"half", 1.83e-4},
           {"{name: half, dtype: bfloat16}", 4.13e-3},
           {"quantize", 6.34e-3},

           {"{name: quantize, per_channel: false, narrow_range: false}", 0.0123}}) {
    SCOPED_TRACE(algorithm);
    const Plan plan = parse_plan("[cast, " + algorithm + "]", true);
    const Model model = read_dps(write_dps(run_plan(plan, shop.model, shop.inputs)));
    EXPECT_LT(fitting_bytes(model), before);
    EXPECT_THAT(Workshop::difference(shop.model, model), is_about(error));
    EXPECT_EQ(deploy(plan, model, nullptr, shop.inputs), model);
    expect_forces_are_the_gradient(model);
  }
}

TEST(Reductions, ComposeOnEveryFamily) {
  for (const ModelSpec& spec : smooth_families()) {
    const Workshop shop(spec);
    SCOPED_TRACE(shop.model.blocks[0].name());
    const Model model = shop.run(
        "[{name: radial_rank, rank: 16}, {name: prune, channels: 15, neurons: 16, multiple: 1}, "
        "{name: low_rank, rank: 12}, half, refit_bias]");
    if (can_reduce(shop.model, 0)) {
      EXPECT_LE(model.blocks[0].channels, 15U);
    }
    EXPECT_LT(Workshop::difference(shop.model, model), model.blocks[0].is_dpa4c() ? 1e-3 : 5e-4);
    expect_forces_are_the_gradient(model);
  }
}

TEST(Reductions, ACoarseTableOfDpa4cIsSmoothAndTheSameInBothEngines) {
  const Workshop shop({.family = Dpa4c{.channels = 8, .lmax = 3, .basis_size = 6, .modes = 2}});
  const auto model = share(read_dps(write_dps(
      shop.run("[separate_nets, {name: tabulate, tolerance: 0.3, precision: float64}]"))));
  EXPECT_THAT(Workshop::difference(shop.model, *model),
              testing::AllOf(testing::Gt(1e-5), testing::Lt(5e-2)));
  const auto engine = make_evaluator(model);
  const Frame frame = random_frame(*model, 20);
  EXPECT_TRUE(agree(engine->compute(frame),
                    make_evaluator(model, {Engine::reference})->compute(frame), 1e-5));
  const double knot = std::get<Dpa4c>(model->blocks[0].family).knots[2];
  EXPECT_TRUE(
      agree(engine->compute(dimer(knot - 1e-6)), engine->compute(dimer(knot + 1e-6)), 1e-5));
}

TEST(Reductions, ParametersAndVacuumEnergiesSurvive) {
  const Workshop shop({.fitting = {32, 32}, .fparam = 2, .aparam = 1, .subtract_vacuum = true});
  EXPECT_THAT(shop.error("[{name: radial_rank, rank: 14}, {name: low_rank, rank: 16}]"),
              is_about(3.16e-5));
}

TEST(Reductions, MoreIsKeptWithLessError) {
  const Workshop shop;
  EXPECT_LT(5 * shop.error("[{name: radial_rank, rank: 12}]"),
            shop.error("[{name: radial_rank, rank: 4}]"));
  EXPECT_LT(2 * shop.error("[{name: low_rank, rank: 16}]"),
            shop.error("[{name: low_rank, rank: 3}]"));
}

// One code that rounds the other way changes all the later ones, so this error has only a bound.
TEST(Reductions, CompensatedInt8IsSmallerCloseAndConservative) {
  const Workshop shop({.fitting = {64, 64}});
  const std::string recipe = "[cast, {name: quantize, method: compensated, symmetric: false}]";
  const Model model = shop.run(recipe);
  EXPECT_LT(fitting_bytes(model), fitting_bytes(shop.run("[cast]")));
  EXPECT_LT(Workshop::difference(shop.model, model), 6e-4);
  EXPECT_EQ(deploy(parse_plan(recipe, true), model, nullptr, shop.inputs), model);
  expect_forces_are_the_gradient(model);
}

TEST(Reductions, CompensationBeatsRounding) {
  const Workshop shop;
  EXPECT_LT(2 * shop.error("[{name: quantize, bits: 4, method: compensated}]"),
            shop.error("[{name: quantize, bits: 4}]"));
}

TEST(Reductions, TheLastLayerAndBiasesStayWide) {
  const Model model = Workshop().run("[{name: quantize, bits: 4}]");
  for (const Layer& layer : model.head().net_of(1).layers) {
    EXPECT_EQ(layer.weight.dtype, layer.outputs() == 1 ? DType::float32 : DType::int8);
    EXPECT_GE(layer.bias.dtype, DType::float32);
  }
  const std::vector<double> codes = model.head().net_of(1).layers[1].weight.codes();
  EXPECT_EQ(std::ranges::min(codes), -7);
  EXPECT_EQ(std::ranges::max(codes), 7);
}

TEST(Reductions, FakeQuantHasTheSameErrorInFloats) {
  const Workshop shop;
  const Model fake = shop.run("{algorithms: [{name: quantize, bits: 4}], target: fake-quant}");
  EXPECT_EQ(fake.head().net_of(0).layers[0].weight.dtype, DType::float32);
  EXPECT_LT(Workshop::difference(fake, shop.run("[{name: quantize, bits: 4}]")), 1e-4);
  EXPECT_GT(Workshop::difference(fake, shop.model), 1e-2);
}

TEST(Reductions, RefittingTheBiasRemovesAnOffset) {
  const Workshop shop;
  const auto offset = [&](const Model& model) {
    double sum = 0;
    for (const Frame& frame : shop.inputs.systems[0].frames) {
      sum += make_evaluator(share(model))->compute(frame).energy -
             make_evaluator(share(shop.model))->compute(frame).energy;
    }
    return std::abs(sum);
  };
  EXPECT_LT(100 * offset(shop.run("[{name: quantize, bits: 3}, refit_bias]")),
            offset(shop.run("[{name: quantize, bits: 3}]")));
}

TEST(Reductions, AnElementWithNoFramesIsRefused) {
  Workshop shop;
  for (Frame& frame : shop.inputs.systems[0].frames) std::ranges::fill(frame.types, 0);
  EXPECT_THAT(error_of([&] { shop.run("[{name: radial_rank, rank: 8}]"); }),
              testing::HasSubstr("radial_rank: the frames have no"));
}

}  // namespace
}  // namespace dpsinter::test
