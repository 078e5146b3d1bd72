// What the commands do with a guarded model.
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "program.h"

namespace dpsinter::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// The model is graph.pb, reduced for copper alone.
class GuardCli : public Cli {
 protected:
  GuardCli() {
    std::filesystem::copy(fixture("dps/version-2/guarded/model.dps"), folder_ / "fast.dps");
    std::filesystem::copy(fixture("dps/version-2/guarded/reference.xyz"), folder_ / "mixed.xyz");
  }

  Model model(const std::string& name) const { return read_dps(contents(folder_ / name)); }
};

TEST_F(GuardCli, ARunEndsWithItsShareOnTheOriginalAndOnlyAnUnguardedModelWarns) {
  const Run guarded = run("test -m fast.dps -s mixed.xyz");
  EXPECT_THAT(guarded.err,
              testing::ContainsRegex(
                  "fast.dps: [0-9.]+% of the atom-steps needed the original .[0-9]+ of 108"));
  EXPECT_THAT(guarded.err, Not(HasSubstr("no guard")));
  EXPECT_THAT(run("show graph.pb").err, Not(HasSubstr("guard")));
  EXPECT_EQ(json("show fast.dps")["guard"]["reduced_types"], nlohmann::json{"Cu"});
  EXPECT_THAT(run("convert-backend fast.dps part.dps --part reduced").err,
              HasSubstr("has only the elements Cu"));
  EXPECT_THAT(run("show part.dps").err, HasSubstr("part.dps: it is reduced and has no guard"));
}

TEST_F(GuardCli, WorkThatCannotKeepAGuardTakesAPartOnlyByName) {
  write_file(folder_ / "r.yaml", "[half]");
  write_file(folder_ / "input.yaml",
             "{training: {numb_steps: 1, training_data: {systems: [data], batch_size: 1}}}");
  for (const std::string command :
       {"export -m fast.dps -o a.onnx", "transfer-to-ascend mix_precision -i fast.dps -o b.dps",
        "convert-backend fast.dps c.dp", "compress -i fast.dps --recipe r.yaml -o d.dps",
        "train input.yaml --init-frz-model fast.dps"}) {
    const Run refused = run(command);
    EXPECT_EQ(refused.status, 1) << command;
    EXPECT_THAT(refused.err, testing::ContainsRegex("fast.dps: it has a guard.*--part reduced"));
    text(command + " --part original");
  }
  text("export -m fast.dps -o small.onnx --part reduced");
  EXPECT_LT(contents(folder_ / "small.onnx").size(), contents(folder_ / "a.onnx").size());
  expect_refusal("transfer -O fast.dps -r graph.pb -o e.dps", "convert-backend --part");
  expect_refusal("freeze -c fast.dps --recipe r.yaml -o e.dps", "convert-backend --part");
  text("convert-backend fast.dps whole.dps --part original");
  EXPECT_TRUE(model("whole.dps") == *model("fast.dps").guard.value().original);
}

TEST_F(GuardCli, OtherWorkKeepsTheGuard) {
  for (const std::string command :
       {"convert-backend fast.dps a.dps", "convert-from -i fast.dps -o b.dps",
        "freeze -c fast.dps -o c.dps", "compress -i fast.dps --precision float64 -o d.dps",
        "compress -i fast.dps --type-map Ag Cu -o e.dps"}) {
    text(command);
    const std::string output = command.substr(command.rfind(' ') + 1);
    EXPECT_TRUE(model(output).guard) << command;
    EXPECT_LT(json("test -s mixed.xyz -m " + output)["errors"]["force"]["max"], 1e-3) << command;
  }
}

TEST_F(GuardCli, AGuardIsRefusedForAModelThatDoesNotImitateItsInput) {
  const std::string command = "compress -i graph.pb --data data --recipe r.yaml -o a.dps";
  for (const auto& [recipe, cause] :
       {std::pair("[{name: distil, teacher: graph.pb}, guard]", "cannot have a teacher"),
        std::pair("{algorithms: [guard], training: {labels: data}}", "training.labels")}) {
    write_file(folder_ / "r.yaml", recipe);
    expect_refusal(command, cause);
  }
}

TEST_F(GuardCli, AGuardDoesNotHideThatTheModelBehindItIsReduced) {
  write_file(folder_ / "r.yaml", "[{name: radial_rank, rank: 4, axes: 2}]");
  text("compress -i graph.pb --data data --recipe r.yaml -o a.dps --allow-large-error");
  write_file(folder_ / "r.yaml", "[guard]");
  text("compress -i a.dps --data data --recipe r.yaml -o b.dps");
  EXPECT_THAT(run("show b.dps").err, HasSubstr("the model behind its guard is itself reduced"));
}

TEST_F(GuardCli, AChangeOfBiasMovesBothPartsAlike) {
  text("change-bias fast.dps -b 7 -3 -o moved.dps");
  const auto errors = json("test -m moved.dps -s mixed.xyz")["errors"];
  EXPECT_GT(errors["energy_per_atom"]["max"], 1);
  EXPECT_LT(errors["force"]["max"], 1e-3);
}

TEST_F(GuardCli, TheEvidenceWarnsOfTheOriginalsFaultsAndSaysWhereItCameFrom) {
  Model crowded = load_model(fixture("../../examples/copper/model.pb"));
  crowded.blocks[0].sel = {56};
  write_file(folder_ / "crowded.dps", write_dps(crowded));
  std::filesystem::create_directory_symlink(fixture("../../examples/copper/data"), folder_ / "cu");
  text("compress -i crowded.dps -o plain.dps");
  const auto found =
      json("verify crowded.dps plain.dps --data cu --temperature 300 600 --report a.html");
  EXPECT_THAT(found["warnings"].dump(),
              testing::AllOf(HasSubstr("sel overflows"), HasSubstr("does not conserve energy")));
  EXPECT_THAT(contents(folder_ / "a.html"), HasSubstr("<p class=\"warning\">The original"));
  EXPECT_EQ(found["drift"]["temperature"], 600);
  EXPECT_EQ(found["provenance"]["command"][1], "verify");
  EXPECT_EQ(found["by_system"][0]["composition"]["Cu"][0], 32);
  EXPECT_NEAR(found["by_system"][0]["density"][0].get<double>(), 8.7, 0.7);
}

}  // namespace
}  // namespace dpsinter::test
