// Programs in our own interpreter. tests/interfaces/test_export.py has the real runtimes.
#include <cmath>

#include "compress/export/export_model.h"
#include "program/lower.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {
namespace {

using testing::HasSubstr;

ModelSpec small_spec() { return {.sel = {14, 14}, .embedding = {4, 8}, .fitting = {8, 8, 16}}; }

void expect_same_as_reference(const Model& model) {
  Frame frame = random_frame(model, 10);
  frame.types[3] = virtual_type;
  const auto reference = make_evaluator(share(model), {.engine = Engine::reference});
  reference->silence_overflow_warning();
  EXPECT_TRUE(agree(interpret(program::lower(model), program::slots_of(model), frame),
                    reference->compute(frame, {.atomic_virial = true}), 2e-5));
}

Mixing mixing_of(const Model& model) {
  const System system{.frames = {random_frame(model, 10, 1), random_frame(model, 10, 2)}};
  return choose_mixing(model, trial_frames(model, {system}, 1));
}

void multiply(Array& array, double factor) {
  for (double& value : array.values) value *= factor;
}

TEST(Program, FollowsTheReferenceEngineOrRefusesByName) {
  int covered = 0;
  for (const ModelSpec& spec : every_family()) {
    const Model model = random_model(spec);
    const std::string refusal = error_of([&] { program::require_covered(model); });
    const bool radial =
        std::holds_alternative<SeA>(spec.family) ||
        (std::holds_alternative<SeAtten>(spec.family) && spec.attention_layers == 0);
    if (radial && spec.second_rcut == 0 && !spec.short_range) {
      expect_same_as_reference(model);
      ++covered;
    } else {
      EXPECT_THAT(refusal, HasSubstr("cannot be exported"));
    }
  }
  EXPECT_GE(covered, 3);
}

TEST(Program, HasEveryActivation) {
  for (const char* name :
       {"linear", "sigmoid", "softplus", "relu", "relu6", "gelu", "silu", "silut:0.1"}) {
    SCOPED_TRACE(name);
    ModelSpec spec = small_spec();
    spec.activation = deepmd_activation(name).value();
    expect_same_as_reference(random_model(spec));
  }
}

TEST(Program, SubtractsTheVacuumWithAndWithoutParameters) {
  for (const std::size_t parameters : {0, 2}) {
    ModelSpec spec = small_spec();
    spec.subtract_vacuum = true;
    spec.fparam = spec.aparam = parameters;
    expect_same_as_reference(random_model(spec));
  }
}

TEST(Program, HasASharedNetWhoseTypesDifferInVacuumAndExclusion) {
  for (const std::size_t parameters : {0, 2}) {
    ModelSpec spec = small_spec();
    spec.sel = {8, 8, 8};
    spec.fparam = parameters;
    expect_same_as_reference(with_varied_head(random_model(spec)));
  }
}

TEST(Program, KeepsTheNeighboursThatTheEnginesKeep) {
  ModelSpec spec = small_spec();
  spec.sel = {2, 3};
  Model model = random_model(spec);
  expect_same_as_reference(model);
  model.max_neighbors = 3;
  expect_same_as_reference(model);
}

TEST(Program, HasEveryExclusion) {
  for (const Exclusion exclusion : {Exclusion::hidden, Exclusion::erased, Exclusion::filled}) {
    Model model = random_model(small_spec());
    model.blocks[0].pairs[1].exclusion = model.blocks[0].pairs[3].exclusion = exclusion;
    expect_same_as_reference(model);
  }
}

TEST(Program, RefusesQuantisedActivations) {
  Model model = random_model(small_spec());
  model.head().nets[0].layers[0].rounding = Rounding{0.1, -127, 127};
  EXPECT_THAT(error_of([&] { program::lower(model); }), HasSubstr("quantised activations"));
}

TEST(Mixing, RescalesGradientsThatWouldUnderflow) {
  Model model = random_model(small_spec());
  const Frame frame = random_frame(model, 10, 3);
  multiply(model.head().scale, 1e-7);
  Mixing mixing = mixing_of(model);
  EXPECT_THAT(mixing.wide, testing::IsEmpty());
  const Result exact = make_evaluator(share(model), {.engine = Engine::reference})->compute(frame);
  const double size = largest_difference(exact.forces, std::vector<double>(exact.forces.size()));
  const auto error = [&] {
    const Result result = interpret(mixed_program(model, mixing), program::slots_of(model), frame);
    return largest_difference(result.forces, exact.forces) / size;
  };
  EXPECT_LT(error(), 0.01);
  for (program::Product& product : mixing.products) product.scaling.emplace();
  EXPECT_GT(error(), 0.1);
}

TEST(Mixing, KeepsWeightsWideThatFloat16CannotHold) {
  for (const double factor : {1e-7, 1e7}) {
    Model model = random_model(small_spec());
    multiply(model.head().nets[1].layers[1].weight, factor);
    EXPECT_THAT(mixing_of(model).wide,
                testing::Contains(testing::Pair("fitting.1.layer.1.weight", "its range")));
  }
}

TEST(Mixing, KeepsLayersWideUntilTheErrorIsSmall) {
  Model model = random_model(small_spec());
  multiply(model.head().scale, 30);
  const System system{.frames = {random_frame(model, 10, 1)}};
  const Exported exported = export_model(model, {system}, {.mixed = true});
  EXPECT_THAT(exported.mixing.value().wide,
              testing::Contains(testing::Pair(testing::_, "its error")));
  EXPECT_LT(exported.graph.force.rmse(), 2.5e-3);
}

TEST(Mixing, AnOverflowThatTanhWouldHideSpoilsEveryOutput) {
  ModelSpec spec = small_spec();
  spec.fparam = 1;
  const Model model = random_model(spec);
  Mixing mixing = mixing_of(model);
  mixing.narrow = {"fitting.0.layer.0.weight"};
  Frame frame = random_frame(model, 10, 3);
  const program::Program graph = mixed_program(model, mixing);
  EXPECT_TRUE(std::isfinite(interpret(graph, program::slots_of(model), frame).energy));
  frame.fparam = {1e9};
  const Result result = interpret(graph, program::slots_of(model), frame);
  EXPECT_FALSE(std::isfinite(result.energy));
  for (const double force : result.forces) EXPECT_FALSE(std::isfinite(force));
}

}  // namespace
}  // namespace dpsinter::test
