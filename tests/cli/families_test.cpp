// The commands that take a model of any family to another file.
#include "cli/program.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"

namespace dpsinter::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// With every parameter, statistic and bias changed.
Model retrained(Model model) {
  for_each_array(model, [](const std::string& name, Role, Array& array) {
    if (name.ends_with(".types") || name.ends_with(".table") || name == "type_input") return;
    for (double& value : array.values) value *= name == "energy.out_scale" ? 1 : 0.9;
  });
  for (Block& block : model.blocks) {
    for (TypePair& pair : block.pairs) {
      pair.scalar_std *= 1.1;
      pair.vector_std *= 1.1;
    }
  }
  model.head().bias.values = {-1234.5, 7};
  return model;
}

TEST_F(Cli, TransferWritesTheParametersIntoAGraph) {
  for (const std::string name : {"plain", "params", "hybrid", "radial", "atten-v2"}) {
    SCOPED_TRACE(name);
    const std::string raw = "models/" + name + "/model.pb";
    write_file(folder_ / "old.dps", write_dps(retrained(load_model(folder_ / raw))));
    text("transfer -O old.dps -r " + raw + " -o new.pb");
    const auto errors = [&](const std::string& model) {
      return json(fmt::format("test -m {} -s models/{}/reference", model, name))["errors"];
    };
    const auto old = errors("old.dps");
    const auto found = errors("new.pb");
    EXPECT_GT(old["force"]["rmse"], 1e-6);
    EXPECT_NEAR(found["force"]["rmse"], old["force"]["rmse"], 1e-10);
    EXPECT_NEAR(found["energy"]["rmse"], old["energy"]["rmse"], 1e-7);
    EXPECT_EQ(json("show new.pb")["format"], "tensorflow");
  }
}

TEST_F(Cli, TransferCastsAsDeePMDKitDoes) {
  // DeePMD-kit made the float16 model by a transfer from the float32 one.
  text("transfer -O models/float32/model.pb -r models/float16/model.pb -o half.pb");
  const auto weight = [&](const std::string& file) {
    return load_model(folder_ / file).head().nets[1].layers[1].weight;
  };
  EXPECT_EQ(weight("half.pb"), weight("models/float16/model.pb"));
  text("transfer -O graph.pb -r graph.pb -o same.dps");
  EXPECT_LT(json("test -m same.dps -s data")["errors"]["energy"]["max"], 1e-8);
}

TEST_F(Cli, TransferNamesAMismatch) {
  expect_refusal("transfer -O models/text/model.pbtxt -r models/shifted/model.pb -o out.pb",
                 "fitting.0.layer.0.weight has the shape [8, 4] in the old model and [8, 10]");
  expect_refusal("transfer -O models/radial/model.pb -r graph.pb -o out.pb",
                 "se_e2_r in the old model and se_e2_a in the raw one");
  expect_refusal("transfer -O graph.pb -r graph.pb -o graph.pb", "would replace the input");
}

TEST_F(Cli, ATransferThatChangesTheModelHasToBeAllowed) {
  const Model plain = load_model(folder_ / "graph.pb");
  const auto expect_change = [&](const Model& old, const std::string& raw, const std::string& why) {
    write_file(folder_ / "old.dps", write_dps(old));
    const std::string command = "transfer -O old.dps -o new.pb -r " + raw;
    expect_refusal(command, why);
    const Run allowed = run(command + " --allow-changes");
    EXPECT_EQ(allowed.status, 0);
    EXPECT_THAT(allowed.err, HasSubstr(why));
    EXPECT_TRUE(std::filesystem::remove(folder_ / "new.pb"));
  };
  Model model = plain;
  model.blocks[0].protection = 0.5;
  expect_change(model, "graph.pb", "differ in the setting descriptors/0/env_protection");

  model = load_model(folder_ / "models/params/model.pb");
  model.fparam.defaults = {300, 1};
  expect_change(model, "models/params/model.pb", "a graph has no default_fparam");
  text("transfer -O old.dps -r models/params/model.pb -o kept.dps");
  EXPECT_EQ(load_model(folder_ / "kept.dps").fparam, model.fparam);
}

TEST_F(Cli, ATransferThatRoundingRuinsIsRefused) {
  // Weights this small are zero in float16.
  Model old = load_model(folder_ / "models/float32/model.pb");
  for (Network& net : old.head().nets) {
    for (double& weight : net.layers.front().weight.values) weight *= 0x1p-30;
  }
  write_file(folder_ / "old.dps", write_dps(old));
  expect_refusal("transfer -O old.dps -r models/float16/model.pb -o new.pb",
                 "new.pb would be another model: on probe structures, forces of");
}

TEST_F(Cli, AConversionThatChangesTheModelHasToBeAllowed) {
  Model model = load_model(fixture("torch/atten-options/model.pt"));
  std::get<SeAtten>(model.blocks[0].family).least_norm = 1e-6;  // As in a graph.
  write_file(folder_ / "atten.dps", write_dps(model));
  expect_refusal("convert-backend atten.dps out.dp", "add --allow-changes");
  text("convert-backend atten.dps out.dp --allow-changes");
  EXPECT_EQ(json("show out.dp")["format"], "dp");

  // In a .dp, the neighbours of a hybrid's longest cutoff take slots in all of its descriptors.
  model = load_model(fixture("torch/atten-hybrid/model.pt"));
  model.caveats.clear();
  model.blocks[0].slot_cutoff = 0;
  write_file(folder_ / "hybrid.dps", write_dps(model));
  expect_refusal("convert-backend hybrid.dps hybrid.dp", "another model: on probe structures");
}

TEST_F(Cli, CommandsUseDefaultFparam) {
  std::filesystem::create_directory_symlink(fixture("torch/default-fparam"), folder_ / "own");
  text("compress -i own/model.pt -o fast.dps --precision float64");
  text("convert-backend fast.dps back.dp");
  for (const std::string model : {"own/model.pt", "fast.dps", "back.dp"}) {
    EXPECT_LT(json("test -s own/reference -m " + model)["errors"]["energy"]["max"], 1e-7) << model;
    EXPECT_EQ(json("show " + model)["fitting_net"]["default_fparam"], nlohmann::json({0.25, -1.5}));
  }
}

TEST_F(Cli, ARunEndsWithTheTotalOfOverflow) {
  const std::string frame = "1\nLattice=\"1.9 0 0 0 2 0 0 0 2.1\"\nCu 0 0 0\n";
  write_file(folder_ / "dense.xyz", frame + frame);
  EXPECT_THAT(run("test -m graph.pb -s dense.xyz").err,
              testing::EndsWith(
                  "graph.pb: in all, 2 of 2 atoms, in 2 of 2 frames, had more neighbours than the "
                  "model's sel of [30, 24]; a model with sel [48, 24] would hold them all\n"));
}

TEST_F(Cli, CompressCutsAModelDownToSomeElements) {
  write_file(folder_ / "silver.xyz", "3\n\nAg 0 0 0\nAg 2.4 0 0\nAg 0 2.7 .3\n");
  for (const std::string name : {"plain", "hybrid", "atten-v2-tabulated", "atten"}) {
    const std::string model = "models/" + name + "/model.pb";
    text("compress -i " + model + " -o silver.dps --type-map Ag --precision float64");
    EXPECT_EQ(json("show silver.dps")["type_map"], nlohmann::json::array({"Ag"}));
    text("test -m silver.dps -s silver.xyz -d cut");
    text("test -m " + model + " -s silver.xyz -d whole");
    const auto energy = [&](const std::string& prefix) {
      const std::string table = contents(folder_ / (prefix + ".e.out"));
      return std::stod(table.substr(table.rfind(' ')));
    };
    EXPECT_NEAR(energy("cut"), energy("whole"), 1e-8) << name;
  }
  expect_refusal("compress -i graph.pb --type-map Ag Au",
                 "it has no element \"Au\" (it has Cu Ag)");
}

TEST_F(Cli, ShowDescribesEveryFamilyAndWhatIsRefused) {
  const auto hybrid = json("show models/hybrid/model.pb");
  EXPECT_EQ(hybrid["descriptor"][0]["type"], "se_e3");
  EXPECT_EQ(hybrid["descriptor"][2]["rcut"], 4);
  EXPECT_EQ(json("show models/atten/model.pb")["descriptor"][0]["attn_layer"], 2);

  const Run refused = run("show models/refused/loc_frame.pb");
  EXPECT_EQ(refused.status, 0);
  EXPECT_THAT(refused.out, AllOf(HasSubstr("loc_frame"), HasSubstr("Cu Ag")));
  EXPECT_THAT(refused.err, HasSubstr("not supported"));
  expect_refusal("compress -i models/refused/loc_frame.pb",
                 "dpsinter distil --teacher 'models/refused/loc_frame.pb'");
}

TEST_F(Cli, LoadingWarnsOfAJumpAtTheCutoff) {
  EXPECT_THAT(run("show models/atten/model.pb").err, HasSubstr("is not smooth"));
  EXPECT_EQ(run("show models/atten-v2-tabulated/model.pb").err, "");
}

}  // namespace
}  // namespace dpsinter::test
