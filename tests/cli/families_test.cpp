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
  model.out_bias.values = {-1234.5, 7};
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
    return load_model(folder_ / file).fittings[1].network.layers[1].weight;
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
  expect_refusal("compress -i models/refused/loc_frame.pb", "Distil any calculator");
}

TEST_F(Cli, LoadingWarnsOfAJumpAtTheCutoff) {
  EXPECT_THAT(run("show models/atten/model.pb").err, HasSubstr("is not smooth"));
  EXPECT_EQ(run("show models/atten-v2-tabulated/model.pb").err, "");
}

}  // namespace
}  // namespace dpsinter::test
