// The budget search, `verify`, and recipes in `train` and `freeze`, on the example model.
#include <random>

#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "program.h"

namespace dpsinter::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Search : public Cli {
 protected:
  Search() {
    std::filesystem::create_directory_symlink(fixture("../../examples/copper"), folder_ / "cu");
  }

  // Of the example model.
  void write_changed(const std::string& name, const std::function<void(Model&)>& change) const {
    Model model = load_model(folder_ / "cu/model.pb");
    change(model);
    write_file(folder_ / name, write_dps(model));
  }

  // A frame of 32 copper atoms, each moved from its lattice site by up to `rattle` Å on each axis.
  std::string copper_frame(double rattle, double height = 7.2) {
    std::string text = fmt::format("32\nLattice=\"7.2 0 0 0 7.2 0 0 0 {}\"\n", height);
    for (int site = 0; site < 64; ++site) {
      const std::array place = {site % 4, site / 4 % 4, site / 16};
      if ((place[0] + place[1] + place[2]) % 2 != 0) continue;
      text += "Cu";
      for (const int step : place) {
        const double shift = static_cast<double>(random_() % 2001) / 1000 - 1;
        text += fmt::format(" {:.4f}", 1.8 * step + rattle * shift);
      }
      text += "\n";
    }
    return text;
  }

  static nlohmann::json check(const nlohmann::json& findings, const std::string& name) {
    for (const nlohmann::json& entry : findings.at("checks")) {
      if (entry["name"] == name) return entry;
    }
    return {};
  }

  std::mt19937 random_{1};
};
using Checks = Search;

TEST_F(Search, FindsASmallerModelWithinTheBudgetThatVerifiesAndReplays) {
  const auto found = json(
      "compress -i cu/model.pb --data cu/data --max-force-error 0.002 "
      "--max-stress-error 0.0001 -o 'a<b>.dps' --report report.html");
  EXPECT_EQ(found["passed"], true);
  EXPECT_LE(found["errors"]["force"]["rmse"], 0.002);
  EXPECT_EQ(check(found, "energy error")["limit"], 0.0002);
  EXPECT_LE(check(found, "stress error")["value"], 0.0001);
  EXPECT_GT(found["candidates"].size(), 10U);
  const Model model = load_model(folder_ / "a<b>.dps");
  EXPECT_LT(model.input_size(), load_model(folder_ / "cu/model.pb").input_size());

  const std::string html = contents(folder_ / "report.html");
  for (const char* part :
       {"a&#60;b&#62;.dps", "Speed against error", "Force components", "worst case", "Cu–Cu",
        "Energy drift", "Radial distribution", "radial_rank", "Other conditions", "melted",
        "atoms on the original (%)", "SHA-256", "density"})
    EXPECT_THAT(html, HasSubstr(part));
  for (const char* part : {"<b>", "<script", "src=", "href=", "nan"})
    EXPECT_THAT(html, Not(HasSubstr(part)));

  EXPECT_EQ(json("verify cu/model.pb 'a<b>.dps' --data cu/data")["checks"], found["checks"]);
  expect_refusal("verify cu/model.pb 'a<b>.dps'", "with --data or --structure");
  text("compress -i cu/model.pb --data cu/data --recipe 'a<b>.dps' -o again.dps");
  EXPECT_EQ(load_model(folder_ / "again.dps").head().nets, model.head().nets);
  EXPECT_TRUE(load_model(folder_ / "again.dps").guard.value().regions ==
              model.guard.value().regions);

  // The frames are of a crystal, and these two are not. Only their own errors count here, since the
  // runs that verify starts from them are far hotter than the example model was trained for.
  write_file(folder_ / "other.xyz", copper_frame(0.45) + copper_frame(0.1, 20));
  const Run verified = run("verify cu/model.pb 'a<b>.dps' --data other.xyz --json");
  const auto other = nlohmann::json::parse(verified.out)["by_system"][0];
  EXPECT_THAT(other["force_error_by_frame"], testing::Each(testing::Le(0.003)));
  EXPECT_THAT(other["share_on_original_by_frame"], testing::Each(testing::Gt(0.3)));
}

TEST_F(Search, MeetsTheBudgetOnAShortMeltAndASlabAndNamesNoFolder) {
  std::string run_text, melt;
  for (int i = 0; i < 100; ++i) {
    const bool molten = i >= 52 && i < 57;
    const std::string frame = copper_frame(molten ? 0.45 : 0.05);
    run_text += frame;
    if (molten) melt += frame;
  }
  const std::string slab = copper_frame(0.1, 20);
  std::filesystem::create_directory(folder_ / "secret");
  write_file(folder_ / "secret/<i>.xyz", run_text + slab);
  write_file(folder_ / "melt.xyz", melt);
  write_file(folder_ / "slab.xyz", slab);
  write_changed("secret/old.dps", [](Model& model) {
    model.training_script = R"({"model": {}, "training": {"systems": ["secret"]}})";
    model.history = {{"search", R"({"data": ["secret"]})"},
                     {"distil", R"({"teacher": "secret/t.pb"})"}};
  });

  const auto found = json(
      "compress -i secret/old.dps --data 'secret/<i>.xyz' --max-force-error 0.002 -o secret/a.dps "
      "--report a.html");
  EXPECT_EQ(found["frames"], 101);
  EXPECT_GE(found["worst"]["frame"]["force"], found["errors"]["force"]["rmse"]);
  for (const auto& [part, limit] : {std::pair("melt.xyz", 0.002), std::pair("slab.xyz", 0.003)}) {
    const Run alone = run(fmt::format("verify cu/model.pb secret/a.dps --json --data {}", part));
    EXPECT_LE(nlohmann::json::parse(alone.out)["errors"]["force"]["rmse"], limit) << part;
  }

  text("compress -i secret/old.dps -o plain.dps");
  text("freeze -c secret/old.dps -o frozen.dps");
  text("transfer-to-ascend mix_precision -i secret/old.dps -o mixed.dps");
  for (const char* name : {"secret/a.dps", "a.html", "plain.dps", "frozen.dps", "mixed.dps"})
    EXPECT_EQ(contents(folder_ / name).find("secret"), std::string::npos) << name;
  EXPECT_THAT(contents(folder_ / "a.html"), HasSubstr("The worst frame is &#60;i&#62;.xyz, frame"));
}

TEST_F(Search, VerifyFindsOneBadFrameAmongManyGoodOnes) {
  std::string cold;
  for (int i = 0; i < 40; ++i) cold += copper_frame(0.02);
  write_file(folder_ / "run.xyz", cold + cold + copper_frame(0.4) + cold);
  write_changed("scaled.dps", [](Model& model) { model.head().scale.values[0] *= 1.01; });
  const Run result = run(
      "verify cu/model.pb scaled.dps --data run.xyz --max-force-error 0.004 --max-energy-error 1 "
      "--json");
  EXPECT_EQ(result.status, 1);
  const auto found = nlohmann::json::parse(result.out);
  EXPECT_EQ(check(found, "force error")["passed"], true);
  EXPECT_EQ(check(found, "worst frame")["passed"], false);
  EXPECT_EQ(found["worst"]["frame"]["first_frame"], 80);
}

TEST_F(Search, ReturnsTheUnreducedModelWhenReductionGainsLittle) {
  // So few channels and neurons are left that the search has next to nothing to remove.
  write_file(folder_ / "r.yaml",
             "[{name: radial_rank, rank: 4, axes: 2}, {name: prune, neurons: 16}]");
  text("compress -i cu/model.pb --data cu/data --recipe r.yaml -o small.dps --allow-large-error");
  const auto found = json(
      "compress -i small.dps --data cu/data --max-force-error 2e-5 --max-energy-error 1e-4 -o "
      "a.dps");
  text("compress -i small.dps -o plain.dps");
  const bool unreduced =
      load_model(folder_ / "a.dps").blocks == load_model(folder_ / "plain.dps").blocks &&
      load_model(folder_ / "a.dps").head().net_of(0).layers[0].factor ==
          load_model(folder_ / "plain.dps").head().net_of(0).layers[0].factor;
  // The gain is about 1.1, but it is a timing, so the test holds the rule and not the outcome.
  EXPECT_EQ(unreduced, found["speed"]["gain_over_plain"] < 1.2);
  EXPECT_EQ(unreduced, found.contains("unreduced_because"));
}

TEST_F(Search, ARuinedResultIsWrittenOnlyOnRequest) {
  write_file(folder_ / "r.yaml", "[{name: quantize, bits: 2, per_channel: false}]");
  write_file(folder_ / "aware.yaml", "[{name: quantize_aware, bits: 2, per_channel: false}]");
  write_file(folder_ / "coarse.yaml", "[{name: tabulate, order: 4, step: 1000}]");
  text("compress -i cu/model.pb --recipe coarse.yaml -o coarse.dps --allow-large-error");
  for (const std::string command :
       {"compress -i cu/model.pb --recipe r.yaml -o a.dps",
        "compress -i cu/model.pb --recipe r.yaml --data cu/data -o b.dps",
        "compress -i cu/model.pb --step 1000 -o c.dps",
        "freeze -c cu/model.pb --recipe aware.yaml -o d.dps", "export -m coarse.dps -o e.onnx"}) {
    expect_refusal(command, "add --allow-large-error");
    text(command + " --allow-large-error");
    EXPECT_TRUE(files().contains(command.substr(command.rfind(' ') + 1)));
  }
}

TEST_F(Search, SamplesFromOneFrameAndSaysSo) {
  // In its own cell this atom feels no force, however it moves.
  write_file(folder_ / "one.xyz", "1\nLattice=\"0 1.8 1.8 1.8 0 1.8 1.8 1.8 0\"\nCu 0 0 0\n");
  const Run result =
      run("compress -i cu/model.pb --data one.xyz --temperature 500 --max-force-error 0.01 "
          "--time-limit 1 -o a.dps");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.err,
              HasSubstr("fewer than 20 frames, so sampled frames by short dynamics at 500 K"));
  EXPECT_THAT(result.err, HasSubstr("the time is up"));
  EXPECT_THAT(result.out, HasSubstr("500 and 650 K"));
  EXPECT_GT(json("verify cu/model.pb a.dps --data one.xyz")["rms_force"], 0.1);
}

TEST_F(Search, RefusesFramesWithoutForces) {
  std::string frames;
  for (int i = 0; i < 20; ++i)
    frames +=
        fmt::format("1\nLattice=\"0 {0} {0} {0} 0 {0} {0} {0} 0\"\nCu 0 0 0\n", 1.75 + i / 200.0);
  write_file(folder_ / "still.xyz", frames);
  expect_refusal("compress -i cu/model.pb --data still.xyz --max-force-error 0.001 -o a.dps",
                 "almost any model is within");
  const Run checked = run("verify cu/model.pb cu/model.pb --data still.xyz");
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.err, HasSubstr("almost any model is within"));

  write_file(folder_ / "r.yaml", "[{name: quantize, bits: 2, per_channel: false}]");
  expect_refusal("compress -i cu/model.pb --data still.xyz --recipe r.yaml -o a.dps", "is ruined");
}

TEST_F(Search, WritesNothingWhenNothingFits) {
  const Run result =
      run("compress -i cu/model.pb --data cu/data --max-force-error 1e-9 --max-energy-error 1e-25 "
          "-o a.dps");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("the best force error reached is"));
  EXPECT_FALSE(files().contains("a.dps"));
}

TEST_F(Search, AnInterruptedOneKeepsItsBestModel) {
  write_file(folder_ / "stop.sh",
             "\"$@\" &\nwhile [ ! -e a.dps ] && kill -0 $!; do sleep 0.02; done\nkill -TERM "
             "$!\nwait $!\n");
  const Run result =
      run("compress -i cu/model.pb --data cu/data --max-force-error 0.002 -o a.dps", "sh stop.sh");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("interrupted; the best model so far is in a.dps"));
  EXPECT_EQ(run("verify cu/model.pb a.dps --data cu/data").status, 0);
}

// How far it gets depends on the machine, so compress/students_test.cpp has the search's choices.
TEST_F(Search, WithRetrainingItWritesAModelThatVerifies) {
  const auto found = json(
      "compress -i cu/model.pb --data cu/data --max-force-error 0.02 --retrain --time-limit 8 "
      "-o a.dps");
  EXPECT_EQ(found["passed"], true);
  EXPECT_LE(found["errors"]["force"]["rmse"], 0.02);
  EXPECT_EQ(found["recipe"].contains("training"),
            found["summary"].get<std::string>().ends_with("retrained"));
  EXPECT_EQ(json("verify cu/model.pb a.dps --data cu/data")["checks"], found["checks"]);
}

TEST_F(Search, ARecipeGoesOnOnlyFromItsOwnCheckpoint) {
  write_file(folder_ / "r.yaml", "{algorithms: [half], training: {steps: 9, start_lr: 0.00001}}");
  write_file(folder_ / "other.yaml", "{algorithms: [half], training: {steps: 10}}");
  const std::string start = "compress -i cu/model.pb --data cu/data --checkpoint ";
  text(start + "run.dps --recipe r.yaml -o a.dps");
  EXPECT_THAT(run(start + "run.dps --recipe r.yaml -o b.dps").err,
              HasSubstr("going on from step 9"));
  EXPECT_EQ(contents(folder_ / "a.dps"), contents(folder_ / "b.dps"));
  text("freeze -c run.dps --recipe r.yaml -o frozen.dps");

  expect_refusal(start + "run.dps --recipe other.yaml -o c.dps", "from a run with another");
  expect_refusal(start + "a.dps --recipe r.yaml -o c.dps", "is not a checkpoint");
  expect_refusal(start + "c.dps --recipe r.yaml -o c.dps", "needs a name of its own");
  expect_refusal(start + "missing/run.dps --recipe r.yaml -o c.dps", "missing/run.dps");
}

TEST_F(Search, EachCheckCanFail) {
  const auto failed = [&](const std::string& model, const std::string& budget, const char* name) {
    const Run result = run("verify cu/model.pb " + model + " --data cu/data --json " + budget);
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr(name));
    return check(nlohmann::json::parse(result.out), name)["passed"] == false;
  };
  write_changed("shifted.dps", [](Model& model) { model.head().bias.values[0] += 0.01; });
  EXPECT_TRUE(failed("shifted.dps", "", "energy error"));
  write_changed("inverted.dps", [](Model& model) { model.head().scale.values[0] *= -1; });
  EXPECT_TRUE(failed("inverted.dps", "--max-force-error 100", "pairs not pushed apart"));
  write_changed("rounded.dps", [](Model& model) {
    model.head().nets[0].layers[0].rounding = {0.1, -20, 20};
  });
  EXPECT_TRUE(failed("rounded.dps", "--max-force-error 100", "energy drift"));
  EXPECT_TRUE(failed("rounded.dps", "--max-force-error 1e-5", "force error"));
}

TEST_F(Checks, FlagsThatDoNotGoTogetherAreRefused) {
  write_file(folder_ / "r.yaml", "[half]");
  write_file(folder_ / "bad.yaml", "[{name: half, bits: 3}]");
  const std::string start = "compress -i graph.pb -o a.dps ";
  expect_refusal(start + "--max-force-error 0.01", "the search needs frames");
  expect_refusal(start + "--data data --retrain", "need its budget");
  expect_refusal(start + "--data data --report r.html", "--report needs --max-force-error");
  expect_refusal(start + "--data data --structure data --max-force-error 1", "only one of");
  expect_refusal(start + "--data data --recipe r.yaml --max-force-error 1",
                 "chooses its own recipe");
  expect_refusal(start + "--data data --max-force-error 1 --report graph.pb", "a name of its own");
  expect_refusal(start + "--data data --max-force-error 0", "expected a number");
  expect_refusal(start + "--recipe r.yaml --engine cuda", "is for training");
  expect_refusal(start + "--data data --max-force-error 1 --retrain --checkpoint c.dps",
                 "need a recipe that trains");
  write_file(folder_ / "typo.yaml", "[{name: prune, nuerons: 3}]");
  expect_refusal(start + "--recipe typo.yaml", "\"nuerons\" is not known");
  expect_refusal(start + "--recipe bad.yaml",
                 "bad.yaml: algorithms[0]: the key \"bits\" is not known");
}

TEST_F(Search, TrainingWithARecipeExportsRestartsAndGoesOn) {
  const auto write_input = [&](int steps) {
    write_file(folder_ / "input.yaml",
               fmt::format("{{learning_rate: {{start_lr: 0.0001}}, training: {{numb_steps: {}, "
                           "save_freq: 6, seed: 1, "
                           "training_data: {{systems: [cu/data], batch_size: 1}}}}}}",
                           steps));
  };
  write_input(12);
  write_file(folder_ / "r.yaml",
             "{algorithms: [{name: radial_rank, rank: 8}, {name: low_rank, rank: 8}, {name: prune, "
             "neurons: 16, gradual: true}, "
             "quantize_aware, {name: distil, teacher: cu/model.pb}], export_path: out.dps}");
  text("train input.yaml --init-frz-model cu/model.pb --recipe r.yaml --allow-large-error");
  const Model exported = load_model(folder_ / "out.dps");
  const Layer& layer = exported.head().net_of(0).layers[0];
  EXPECT_EQ(layer.outputs(), 16U);
  EXPECT_EQ(layer.factor.dtype, DType::int8);
  text("freeze --recipe r.yaml -o frozen.dps");
  EXPECT_EQ(load_model(folder_ / "frozen.dps"), exported);

  std::filesystem::remove(folder_ / "out.dps");
  text("train input.yaml --restart model.ckpt-6 --allow-large-error");
  EXPECT_EQ(load_model(folder_ / "out.dps").head().nets, exported.head().nets);

  text("train input.yaml --init-frz-model frozen.dps");
  text("freeze -o further.dps");
  const Model further = load_model(folder_ / "further.dps");
  EXPECT_EQ(further.head().net_of(0).layers[0].factor.shape, layer.factor.shape);
  EXPECT_NE(further.head().net_of(0).layers[0].factor.values, layer.factor.values);
}

}  // namespace
}  // namespace dpsinter::test
