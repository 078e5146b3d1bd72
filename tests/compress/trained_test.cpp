// The algorithms that work during training.
#include "compress/calibration.h"
#include "support/files.h"
#include "workshop.h"

namespace dpsinter::test {
namespace {

// What run_plan() has before it converts.
Retrained train_with(const Workshop& shop, const Plan& plan) {
  const auto teacher = teacher_from(shop.model, 1);
  Calibration calibration(shop.inputs.systems, teacher, 1);
  const Model model = apply_recipe(plan.recipe, shop.model, {1, &calibration});
  Callbacks callbacks;
  for (const auto& algorithm : plan.recipe)
    std::ranges::copy(algorithm->callbacks(), std::back_inserter(callbacks));
  Systems systems = shop.inputs.systems;
  label_for_training(systems, model, teacher.get());
  return retrain(model, train::Lessons(systems, model, teacher.get(), {}),
                 {.terms = distillation_terms()}, callbacks, {.steps = 12}, 1);
}

TEST(Trained, ConvertKeepsWhatWasTrainedWithOrWithoutACheckpoint) {
  const Workshop shop;
  for (const std::string algorithms :
       {"{name: prune, neurons: 16, gradual: true}",
        "{name: prune, channels: 8, axes: 2, multiple: 4, gradual: true, start: 0.2, end: 0.9}",
        "quantize_aware", "{name: quantize_aware, bits: 4, symmetric: false, start: 0.5}",
        "{name: quantize_aware, bits: 3, per_channel: false, narrow_range: false}",
        "{name: low_rank, rank: 8}, quantize_aware", "{name: radial_rank, rank: 8}, distil",
        "{name: prune, neurons: 16}, distil",
        "{name: prune, neurons: 16, gradual: true}, quantize_aware"}) {
    SCOPED_TRACE(algorithms);
    const Plan plan = parse_plan("[" + algorithms + "]", true);
    const Retrained trained = train_with(shop, plan);
    const Model converted = read_dps(write_dps(deploy(plan, trained.model, &trained.state, {})));
    EXPECT_GT(Workshop::difference(shop.model, trained.model), 1e-3);
    EXPECT_LT(Workshop::difference(trained.model, converted), 2e-4);
    expect_forces_are_the_gradient(converted);

    const auto has = [&](const char* word) { return algorithms.find(word) != std::string::npos; };
    const Layer& layer = converted.head().net_of(1).layers[1];
    EXPECT_EQ(layer.outputs(), has("neurons") ? 16U : 32U);
    EXPECT_EQ(converted.blocks[0].channels, has("channels: 8") || has("radial") ? 8U : 20U);
    EXPECT_EQ(layer.weight.dtype, has("quantize") ? DType::int8 : DType::float32);
    // Pruning can take away the weights that show the grid.
    if (has("gradual") && has("quantize")) continue;
    EXPECT_LT(Workshop::difference(trained.model, deploy(plan, trained.model, nullptr, {})), 2e-4);
  }
}

TEST(Trained, AStoppedRunGoesOnFromItsCheckpointBitForBit) {
  // The first is whitened, and the second has callbacks with a state.
  for (const std::string algorithms :
       {"{name: radial_rank, rank: 8}, tabulate",
        "{name: prune, neurons: 16, gradual: true}, quantize_aware"}) {
    SCOPED_TRACE(algorithms);
    const std::string recipe = "{algorithms: [" + algorithms + "], training: {steps: 20}}";
    Workshop shop;
    const Model whole = shop.run(recipe);

    const TempFolder folder;
    int asked = 0;
    shop.inputs.control = {.checkpoint = folder / "run.dps",
                           .job = R"({"run":1})",
                           .should_stop = [&] { return ++asked == 8; }};
    EXPECT_THAT(error_of([&] { shop.run(recipe); }), testing::HasSubstr("interrupted at step 7"));
    EXPECT_TRUE(shop.run(recipe) == whole);
    EXPECT_EQ(asked, 8 + 13);

    shop.inputs.control.job = R"({"run":2})";
    EXPECT_THAT(error_of([&] { shop.run(recipe); }), testing::HasSubstr("from a run with another"));
  }
}

TEST(Trained, ActivationsAreRoundedOnlyOnRequest) {
  const Workshop shop;
  EXPECT_FALSE(shop.run("{algorithms: [quantize_aware], training: {steps: 2}}")
                   .head()
                   .net_of(0)
                   .layers[0]
                   .rounding);
  const Plan plan = parse_plan("[{name: quantize_aware, activations: true}]", true);
  const Retrained trained = train_with(shop, plan);
  const Model converted = read_dps(write_dps(deploy(plan, trained.model, &trained.state, {})));
  EXPECT_EQ(converted.head().net_of(0).layers[0].rounding.value_or(Rounding()).most, 127);
  EXPECT_LT(Workshop::difference(trained.model, converted), 2e-3);
}

TEST(Trained, QuantisationAwareTrainingBeatsRounding) {
  const Workshop shop;
  for (const auto& [bits, rate] : {std::pair(8, 1e-4), std::pair(4, 2e-3)}) {
    const double rounded = shop.error(fmt::format("[{{name: quantize, bits: {}}}]", bits));
    const double trained =
        shop.error(fmt::format("{{algorithms: [{{name: quantize_aware, bits: {}}}], training: "
                               "{{steps: 400, start_lr: {:f}}}}}",
                               bits, rate));
    EXPECT_LT(trained, 0.7 * rounded) << bits << " bits";
  }
}

TEST(Trained, DistillationRecoversWhatPruningLost) {
  const Workshop shop;
  const std::string reduced =
      "{name: radial_rank, rank: 8}, {name: prune, neurons: 6, multiple: 1}";
  EXPECT_LT(shop.error("{algorithms: [" + reduced +
                       ", distil], training: {steps: 300, start_lr: 0.003}}"),
            0.8 * shop.error("[" + reduced + "]"));
}

TEST(Trained, ANewStudentLearnsFromItsTeacher) {
  const Workshop shop;
  const auto student = [&](int steps) {
    return shop.run(
        fmt::format("{{algorithms: [{{name: distil, student: {{descriptor: {{type: se_e2_a, sel: "
                    "[40, 40], rcut: 4, "
                    "neuron: [8], axis_neuron: 2}}, fitting_net: {{neuron: [8]}}}}}}], training: "
                    "{{steps: {}, start_lr: 0.02}}}}",
                    steps));
  };
  const Model trained = student(200);
  EXPECT_EQ(trained.blocks[0].channels, 8U);
  EXPECT_LT(Workshop::difference(shop.model, trained),
            0.7 * Workshop::difference(shop.model, student(1)));
  expect_forces_are_the_gradient(trained);
}

}  // namespace
}  // namespace dpsinter::test
