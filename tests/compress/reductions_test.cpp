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

TEST(Reductions, EachIsSmallerInTheEngineCloseAndConservative) {
  const Workshop shop({.fitting = {64, 64}});
  const std::size_t before = fitting_bytes(shop.run("[cast]"));
  for (const auto& [algorithm, bound] : std::vector<std::pair<std::string, double>>{
           {"{name: radial_rank, rank: 10}", 0.02},
           {"{name: radial_rank, rank: 12, axes: 2}", 0.3},
           {"{name: low_rank, rank: 16}", 0.1},
           {"{name: prune, neurons: 48}", 0.1},
           {"{name: prune, channels: 12, axes: 2, multiple: 4}", 0.4},
           {"half", 0.003},
           {"{name: half, dtype: bfloat16}", 0.02},
           {"quantize", 0.05},
           {"{name: quantize, method: compensated, symmetric: false}", 0.02},
           {"{name: quantize, per_channel: false, narrow_range: false}", 0.1}}) {
    SCOPED_TRACE(algorithm);
    const Plan plan = parse_plan("[cast, " + algorithm + "]", true);
    const Model model = read_dps(write_dps(run_plan(plan, shop.model, shop.inputs)));
    EXPECT_LT(fitting_bytes(model), before);
    EXPECT_LT(Workshop::difference(shop.model, model), bound);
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
    EXPECT_LT(Workshop::difference(shop.model, model), 0.15);
    expect_forces_are_the_gradient(model);
  }
}

TEST(Reductions, ParametersAndVacuumEnergiesSurvive) {
  const Workshop shop({.fitting = {32, 32}, .fparam = 2, .aparam = 1, .subtract_vacuum = true});
  EXPECT_LT(shop.error("[{name: radial_rank, rank: 14}, {name: low_rank, rank: 16}]"), 0.05);
}

TEST(Reductions, MoreIsKeptWithLessError) {
  const Workshop shop;
  EXPECT_LT(5 * shop.error("[{name: radial_rank, rank: 12}]"),
            shop.error("[{name: radial_rank, rank: 4}]"));
  EXPECT_LT(2 * shop.error("[{name: low_rank, rank: 16}]"),
            shop.error("[{name: low_rank, rank: 3}]"));
}

TEST(Reductions, CompensationBeatsRounding) {
  const Workshop shop;
  EXPECT_LT(2 * shop.error("[{name: quantize, bits: 4, method: compensated}]"),
            shop.error("[{name: quantize, bits: 4}]"));
}

TEST(Reductions, TheLastLayerAndBiasesStayWide) {
  const Model model = Workshop().run("[{name: quantize, bits: 4}]");
  for (const Layer& layer : model.energy().net_of(1).layers) {
    EXPECT_EQ(layer.weight.dtype, layer.outputs() == 1 ? DType::float32 : DType::int8);
    EXPECT_GE(layer.bias.dtype, DType::float32);
  }
  const std::vector<double> codes = model.energy().net_of(1).layers[1].weight.codes();
  EXPECT_EQ(std::ranges::min(codes), -7);
  EXPECT_EQ(std::ranges::max(codes), 7);
}

TEST(Reductions, FakeQuantHasTheSameErrorInFloats) {
  const Workshop shop;
  const Model fake = shop.run("{algorithms: [{name: quantize, bits: 4}], target: fake-quant}");
  EXPECT_EQ(fake.energy().net_of(0).layers[0].weight.dtype, DType::float32);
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
