// The trainer as a library: other losses, callbacks and teachers.
#include "core/file.h"
#include "formats/model_file.h"
#include "measure/errors.h"
#include "support/files.h"
#include "support/models.h"
#include "systems/read_system.h"
#include "train/trainer.h"

namespace dpsinter::train {
namespace {

using namespace test;

class Hooks : public testing::Test {
 protected:
  Hooks() {
    job_.settings = parse_settings(
        fmt::format(R"(
        model:
          type_map: [Ag, Cu]
          descriptor: {{type: se_e2_a, rcut: 4, neuron: [4, 8], axis_neuron: 2}}
          fitting_net: {{neuron: [8]}}
        learning_rate: {{start_lr: 0.02, stop_lr: 0.002}}
        training:
          training_data: {{systems: "{}", batch_size: 1}}
          numb_steps: 60
          seed: 1
          disp_file: "{}"
          save_ckpt: "{}")",
                    data_, (folder_ / "curve").string(), (folder_ / "model").string()),
        true);
    job_.threads = 1;
  }

  Outcome run() const {
    Communicator alone;
    return train(job_, alone);
  }

  // With the types of `model`, which are by name.
  Result predict(const Model& model) const {
    System system = read_system(data_);
    match_types(system, model.type_map, model.ntypes);
    return make_evaluator(share(model))->compute(system.frames[0]);
  }

  std::string data_ = fixture("models/plain/reference/small-cell");
  const TempFolder folder_;
  Job job_;
};

// Wants an energy of 5 eV, and a first bias of zeros.
class FiveVolts final : public Loss {
 public:
  static constexpr const char* held = "fitting.0.layer.0.bias";

  std::vector<std::string> names() const override { return {"miss"}; }

  Value evaluate(const Batch& batch, std::span<const Result> predicted,
                 const Stage& /*stage*/) const override {
    const double miss = predicted[0].energy - 5;
    Value value{miss * miss, {std::abs(miss)}, {Sensitivity(batch[0].frame().size())}};
    value.by_frame[0].energy = 2 * miss;
    return value;
  }

  void add_penalty(Learner& learner, const Stage& /*stage*/) const override {
    std::vector<double> gradient = learner.read(Slot::gradient, held).values;
    const Array weights = learner.read(Slot::weight, held);
    for (std::size_t i = 0; i < gradient.size(); ++i) gradient[i] += 1e6 * weights[i];
    learner.write(Slot::gradient, held, gradient);
  }
};

TEST_F(Hooks, AnotherLossIsMinimisedAndNamesTheColumns) {
  job_.loss = std::make_shared<FiveVolts>();
  job_.settings.steps = 400;
  job_.settings.rate.start = 0.1;
  const Model model = run().model;
  EXPECT_NEAR(predict(model).energy, 5, 0.01);
  EXPECT_THAT(model.head().net_of(0).layers[0].bias.values,
              testing::Each(testing::DoubleNear(0, 0.01)));
  EXPECT_THAT(read_file(folder_ / "curve", 1 << 20), testing::HasSubstr("miss_trn"));
}

class Pruner final : public Callback {
 public:
  void on_start(Learner& /*learner*/, const Stage& stage) override { steps.push_back(stage.step); }
  void on_step(Learner& learner, const Stage& stage) override {
    steps.push_back(stage.step);
    std::vector<double> weights = learner.read(Slot::weight, "fitting.1.layer.0.weight").values;
    weights[3] = 0;
    learner.write(Slot::weight, "fitting.1.layer.0.weight", weights);
  }
  void on_end(const Model& model) override { last = model; }

  std::vector<std::size_t> steps;
  Model last;
};

TEST_F(Hooks, ACallbackSeesEachStepAndItsChangesAreSaved) {
  const auto pruner = std::make_shared<Pruner>();
  job_.callbacks = {pruner};
  job_.settings.steps = 3;
  run();
  EXPECT_THAT(pruner->steps, testing::ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(pruner->last == load_model(folder_ / "model.dps"));
  EXPECT_EQ(pruner->last.head().net_of(1).layers[0].weight[3], 0);
  EXPECT_NE(pruner->last.head().net_of(1).layers[0].weight[4], 0);
}

TEST_F(Hooks, ATeacherWithAnotherOrderOfElementsReplacesTheLabels) {
  Model teacher = random_model();
  teacher.type_map = {"Cu", "Ag"};
  job_.labels = make_teacher(make_evaluator(share(teacher)));
  job_.settings.loss.atomic_energy = {1, 1};
  job_.settings.steps = 0;
  const Result wanted = predict(teacher);
  const Result before = predict(run().model);
  job_.settings.steps = 300;
  const Result after = predict(run().model);
  EXPECT_NEAR(before.energy, wanted.energy, 1e-3);
  EXPECT_LT(largest_difference(after.forces, wanted.forces),
            largest_difference(before.forces, wanted.forces) / 3);
}

// Counts the frames of each system that it is given.
class Census final : public Loss {
 public:
  std::vector<std::string> names() const override { return {"frames"}; }

  Value evaluate(const Batch& batch, std::span<const Result> /*predicted*/,
                 const Stage& /*stage*/) const override {
    Value value{1, {static_cast<double>(batch.size())}};
    for (const Example& example : batch) {
      ++counts[example.system->name];
      value.by_frame.emplace_back(example.frame().size());
    }
    return value;
  }

  mutable std::map<std::string, int> counts;
};

TEST_F(Hooks, ATeacherAddsSqueezedFramesAndDimersThatTheCurveLeavesOut) {
  data_ = fixture("../../examples/copper/data");
  job_.settings.training.systems = {data_};
  job_.labels = make_teacher(make_evaluator(share(load_model(data_ + "/../model.pb"))));
  const auto census = std::make_shared<Census>();
  job_.loss = census;
  job_.settings.model.type_map = {"Cu"};
  job_.settings.steps = 200;
  run();
  EXPECT_EQ(census->counts.size(), 3U);
  EXPECT_GE(census->counts["dimers"], 400);
  EXPECT_NEAR(census->counts["dynamics from " + data_ + ", squeezed"], 40, 20);
  EXPECT_THAT(read_file(folder_ / "curve", 1 << 20),
              testing::ContainsRegex(" 200 +1.00e.00 +1.00e.00 "));
}

TEST_F(Hooks, AStoppedRunGoesOnBitForBit) {
  job_.settings.steps = 200;
  run();
  const Checkpoint whole = read_checkpoint(folder_ / "model.dps");
  job_.should_stop = [asked = 0]() mutable { return ++asked > 100; };
  const Outcome half = run();
  EXPECT_TRUE(half.stopped && half.step == 100);
  job_.should_stop = {};
  job_.start = {Start::Way::restart, folder_ / "model"};
  run();
  Checkpoint resumed = read_checkpoint(folder_ / "model.dps");
  EXPECT_THAT(std::exchange(resumed.saved_steps, whole.saved_steps),
              testing::ElementsAre(100, 200));
  EXPECT_TRUE(resumed == whole);
}

}  // namespace
}  // namespace dpsinter::train
