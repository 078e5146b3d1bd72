// Their numbers are checked against DeePMD-kit's in compress/corpus_test.cpp.
#include "support/models.h"

#include "core/file.h"
#include "core/log.h"
#include "formats/dpmodel/files.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "support/files.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;

Model without_script(const fs::path& path) {
  Model model = load_model(path);
  model.training_script.clear();
  return model;
}

TEST(TorchFiles, EveryFormOfAModelIsTheSameAndSurvivesDps) {
  int forms = 0;
  for (const fs::path& folder : fs::directory_iterator(fixture("torch"))) {
    SCOPED_TRACE(folder.string());
    const Model model = without_script(folder / "model.pt");
    EXPECT_TRUE(read_dps(write_dps(model)) == model);
    for (const char* name : {"model.dp", "model.yaml"}) {
      if (!fs::exists(folder / name)) continue;
      EXPECT_TRUE(without_script(folder / name) == model) << name;
      ++forms;
    }
  }
  EXPECT_GE(forms, 7);
}

TEST(TorchFiles, EveryFormOfDpa4cIsTheSameAndSurvivesDps) {
  for (const std::string name : {"plain", "options", "charged"}) {
    SCOPED_TRACE(name);
    const fs::path folder = fixture("dpa4c") / name;
    const Model model = without_script(folder / "model.pt");
    EXPECT_TRUE(without_script(folder / "model.dp") == model);
    EXPECT_TRUE(read_dps(write_dps(model)) == model);
    EXPECT_EQ(model.caveats.size(), name == "charged" ? 1 : 0);
  }
  EXPECT_THAT(error_of([] { write_dp(load_model(fixture("dpa4c/charged/model.pt"))); }),
              testing::HasSubstr("its charge state is fixed"));
}

TEST(TorchFiles, HintsAreRead) {
  const Model model = load_model(fixture("torch/plain/model.pt"));
  EXPECT_EQ(model.min_neighbor_distance, 1.5);
  EXPECT_THAT(model.training_script, testing::HasSubstr("se_e2_a"));
}

TEST(TorchFiles, DefaultFparamStandsInForNoneAndSurvivesEveryFile) {
  const auto model = share(load_model(fixture("torch/default-fparam/model.pt")));
  ASSERT_THAT(model->fparam.defaults, testing::ElementsAre(0.25, -1.5));
  EXPECT_EQ(as_in_dp(*model).fparam, model->fparam);
  for (const EngineOptions& options : every_engine()) {
    const auto evaluator = make_evaluator(model, options);
    Frame frame = random_frame(*model, 6);
    const auto energy_with = [&](std::vector<double> fparam) {
      frame.fparam = std::move(fparam);
      return evaluator->compute(frame).energy;
    };
    EXPECT_EQ(energy_with({}), energy_with({0.25, -1.5}));
    EXPECT_NE(energy_with({}), energy_with({0, 0}));
    EXPECT_THAT(error_of([&] { energy_with({1}); }), testing::HasSubstr("2 per frame, but 1"));
  }
}

TEST(DpFile, WhatIsWrittenGivesTheSameNumbers) {
  const TempFolder folder;
  for (const char* name :
       {"torch/protected/model.pt", "torch/excluded/model.pt", "torch/crowded/model.pt",
        "torch/params/model.pt", "models/params/model.pb", "models/shifted/model.pb",
        "models/enlarged/model.pb", "models/unselected/model.pb", "models/radial-one-side/model.pb",
        "models/typed/model.pb", "models/atten-plain/model.pb", "torch/hybrid/model.pt",
        "torch/atten/model.pt", "torch/atten-options/model.pt", "torch/atten-v2/model.pt",
        "torch/atten-hybrid/model.pt", "torch/short-range/model.pt", "dpa4c/plain/model.pt",
        "dpa4c/options/model.pt"}) {
    SCOPED_TRACE(name);
    const auto model = share(load_model(fixture(name)));
    write_file(folder / "model.dp", write_dp(*model));
    const Frame frame = random_frame(*model, 12);
    const auto compute = [&](const std::shared_ptr<const Model>& one) {
      Result result = make_evaluator(one, {Engine::reference})->compute(frame);
      result.overflowed_atoms = 0;
      return result;
    };
    const auto written = share(load_model(folder / "model.dp"));
    EXPECT_TRUE(agree(compute(written), compute(model), 1e-6));
    EXPECT_TRUE(as_in_dp(*model) == *written);
  }
}

TEST(DpFile, WarnsOfWidthsAtWhichTheBackEndsDisagree) {
  const Model usual = load_model(fixture("models/plain/model.pb"));
  const Model doubling = load_model(fixture("torch/protected/model.pt"));
  WarningCapture capture;
  write_dp(usual);
  EXPECT_THAT(capture.warnings, testing::IsEmpty());
  write_dp(doubling);
  EXPECT_THAT(capture.warnings, testing::ElementsAre(testing::HasSubstr("skip connections")));
}

TEST(DpFile, SaysWhyAModelCannotBeWritten) {
  EXPECT_THAT(error_of([] { write_dp(load_model(fixture("models/tabulated/model.pb"))); }),
              testing::HasSubstr("`dp compress` has replaced its embedding nets"));
  EXPECT_THAT(error_of([] { write_dp(load_model(fixture("models/atten-v2/model.pb"))); }),
              testing::HasSubstr("has a cubic switch"));
  Model bare = load_model(fixture("models/plain/model.pb"));
  bare.type_map.clear();
  EXPECT_THAT(error_of([&] { write_dp(bare); }), testing::HasSubstr("add --name-types"));
}

}  // namespace
}  // namespace dpsinter::test
