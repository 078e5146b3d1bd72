// The learner's predictions against the reference engine, and its gradients against finite
// differences of that engine's.
#include <random>

#include "engine/cpu/kernels.h"
#include "formats/model_file.h"
#include "measure/errors.h"
#include "support/files.h"
#include "support/models.h"
#include "systems/read_system.h"
#include "train/energy_loss.h"

namespace dpsinter::train {
namespace {

using namespace test;

const LossSettings all_terms = {{1, 1}, {2, 2}, {0.5, 0.5}, {3, 3}};

class Problem {
 public:
  Problem(Model model, std::vector<Frame> frames) : model_(std::move(model)) {
    system_.frames = std::move(frames);
    std::mt19937 random(3);
    const auto blur = [&](double& value) {
      value += std::uniform_real_distribution(-0.3, 0.3)(random);
    };
    for (std::size_t index = 0; index < system_.frames.size(); ++index)
      batch_.push_back({&system_, index});
    exact_ = predict(model_);
    for (std::size_t index = 0; index < exact_.size(); ++index) {
      Labels& labels = system_.frames[index].labels = as_labels(exact_[index]);
      labels.energy = exact_[index].energy + 2;
      for (auto* values : {&labels.forces, &labels.virial, &labels.atomic_energy})
        std::ranges::for_each(*values, blur);
    }
  }
  explicit Problem(const Model& model, std::size_t atoms = 7)
      : Problem(model, {random_frame(model, atoms, 1), random_frame(model, 3, 2)}) {}

  std::unique_ptr<Learner> differentiate(const LossSettings& settings,
                                         const LearnerOptions& options) const {
    auto learner = make_cpu_learner(model_, options);
    // The second round works in the memory of the first.
    for (const Batch& batch : {Batch{batch_.back()}, batch_})
      learner->backpropagate(
          make_energy_loss(settings)->evaluate(batch, learner->predict(batch), {}).by_frame);
    const std::span<const Result> predicted = learner->predict(batch_);
    for (std::size_t index = 0; index < exact_.size(); ++index)
      EXPECT_TRUE(agree(predicted[index], exact_[index],
                        options.precision == DType::float64 ? 1e-8 : 2e-4));
    return learner;
  }

  // Along a random direction in each array.
  void check(const LossSettings& settings = all_terms) const {
    const auto learner = differentiate(settings, {DType::float64});
    std::mt19937 random(5);
    std::size_t moved = 0;
    for (const std::string& name : learner->names()) {
      const Array gradient = learner->read(Slot::gradient, name);
      std::vector<double> direction(gradient.size());
      double expected = 0;
      for (std::size_t i = 0; i < direction.size(); ++i) {
        direction[i] = std::uniform_real_distribution(-1.0, 1.0)(random);
        expected += direction[i] * gradient[i];
      }
      const auto loss_at = [&](double step) {
        const Model model = shifted(name, learner->read(Slot::weight, name), direction, step);
        return make_energy_loss(settings)->evaluate(batch_, predict(model), {}).total;
      };
      const double found = (loss_at(1e-6) - loss_at(-1e-6)) / 2e-6;
      EXPECT_NEAR(found, expected, 2e-6 * (1 + std::abs(expected))) << name;
      moved += std::abs(found) > 1e-4 ? 1 : 0;
    }
    EXPECT_GT(5 * moved, learner->names().size());
  }

 private:
  // Equal type embeddings are one parameter.
  Model shifted(const std::string& name, const Array& own, const std::vector<double>& direction,
                double step) const {
    Model model = model_;
    for_each_array(model, [&](const std::string& other, Role, Array& array) {
      if (other != name && !(other.ends_with(".types") && array.values == own.values)) return;
      for (std::size_t i = 0; i < array.size(); ++i) array.values[i] += step * direction[i];
    });
    return model;
  }

  std::vector<Result> predict(const Model& model) const {
    const auto evaluator =
        make_evaluator(share(model), {.engine = Engine::reference, .threads = 1});
    evaluator->silence_overflow_warning();
    std::vector<Result> results(system_.frames.size());
    for (std::size_t index = 0; index < results.size(); ++index)
      results[index] = evaluator->compute(system_.frames[index]);
    return results;
  }

  Model model_;
  System system_;
  Batch batch_;
  std::vector<Result> exact_;
};

class FamilyGradient : public testing::TestWithParam<std::size_t> {
 protected:
  static Model model() {
    ModelSpec spec = every_family()[GetParam()];
    spec.sel = {16, 16};
    spec.embedding = {3, 6};
    spec.fitting = {5, 5};
    return random_model(spec);
  }
};

TEST_P(FamilyGradient, MatchesFiniteDifferences) { Problem(model()).check(); }

TEST_P(FamilyGradient, IsTheSameInEveryPrecisionAndInstructionSetAndOnTwoThreads) {
  const Problem problem(random_model(every_family()[GetParam()]), 34);
  const auto wide = problem.differentiate(all_terms, {DType::float64});
  for (const std::string& set : cpu::instruction_sets()) {
    const auto narrow = problem.differentiate(all_terms, {DType::float32, 2, set});
    for (const std::string& name : wide->names()) {
      const std::vector<double> exact = wide->read(Slot::gradient, name).values;
      const double size = largest_difference(exact, std::vector<double>(exact.size()));
      EXPECT_LT(largest_difference(narrow->read(Slot::gradient, name).values, exact),
                1e-3 * size + 1e-5)
          << set << " " << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, FamilyGradient,
                         testing::Range<std::size_t>(0, every_family().size()));

ModelSpec tiny_spec() { return {.sel = {16, 16}, .embedding = {3, 6}, .fitting = {5, 5, 10}}; }

TEST(WeightGradient, MatchesForEachTermOfTheLoss) {
  const Problem problem(random_model(tiny_spec()));
  problem.check({.energy = {1, 1}});
  problem.check({.force = {30, 30}});
  problem.check({.virial = {100, 100}});
  problem.check({.atomic_energy = {1, 1}});
  problem.check({.energy = {1, 1}, .force = {9, 9}, .relative_force = 0.2, .intensive = true});
  problem.check({{1, 1}, {9, 9}, {1, 1}, {1, 1}, {}, {{0.2, 0.1, 0.02}}});
}

TEST(WeightGradient, MatchesForEachActivation) {
  for (const char* name :
       {"none", "sigmoid", "softplus", "relu", "relu6", "gelu", "silu", "silut:0.3"}) {
    SCOPED_TRACE(name);
    ModelSpec spec = tiny_spec();
    spec.activation = deepmd_activation(name).value_or(Activation());
    Problem(random_model(spec)).check();
  }
}

TEST(WeightGradient, MatchesWithParametersAndVacuumAndVirtualAtomsAndTooFewSlots) {
  ModelSpec spec = tiny_spec();
  spec.sel = {3, 4};
  spec.fparam = 1;
  spec.aparam = 2;
  spec.subtract_vacuum = true;
  const Model model = random_model(spec);
  Frame frame = random_frame(model, 9);
  frame.types[4] = virtual_type;
  Problem(model, {frame, random_frame(model, 1)}).check();
}

TEST(WeightGradient, MatchesWithASharedNetWhoseTypesDifferInVacuumAndExclusion) {
  ModelSpec spec = tiny_spec();
  spec.sel = {8, 8, 8};
  Problem(with_varied_head(random_model(spec))).check();
}

// These have exclusions, shared type embeddings and DeePMD-kit's tables.
class FixtureGradient : public testing::TestWithParam<const char*> {};

TEST_P(FixtureGradient, MatchesFiniteDifferences) {
  const Model model = load_model(fixture(GetParam()));
  Problem(model, {random_frame(model, 5)}).check();
}

INSTANTIATE_TEST_SUITE_P(
    Each, FixtureGradient,
    testing::Values("models/excluded/model.pb", "models/typed/model.pb",
                    "models/tabulated/model.pb", "models/hybrid-tabulated/model.pb",
                    "models/atten/model.pb", "models/atten-hybrid/model.pb",
                    "models/atten-v2-excluded/model.pb", "models/atten-v2-tabulated/model.pb",
                    "torch/excluded/model.pt", "torch/hybrid/model.pt",
                    "torch/atten-options/model.pt", "torch/atten-hybrid/model.pt",
                    "torch/short-range/model.pt", "torch/crowded/model.pt",
                    "dpa4c/options/model.pt", "dpa4c/charged/model.pt"));

}  // namespace
}  // namespace dpsinter::train
