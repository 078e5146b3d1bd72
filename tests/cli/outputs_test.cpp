// What the commands may write where.
#include "cli/program.h"

namespace dpsinter::test {
namespace {

using Outputs = Cli;

TEST_F(Outputs, TheInputIsNeverReplaced) {
  std::filesystem::rename(folder_ / "graph.pb", folder_ / "graph.bin");
  expect_refusal("compress -i graph.bin -o ./graph.bin", "would replace");
  expect_refusal("show graph.bin -l graph.bin", "the log cannot be added");
  expect_refusal("model-devi -m graph.bin graph.bin -s data -o data/type.raw",
                 "would replace the input");
  EXPECT_TRUE(contents(folder_ / "graph.bin") == contents(fixture("models/plain/model.pb")));
}

TEST_F(Outputs, NoneReplacesAFileOfAnotherKindWhateverItsName) {
  text("convert-from -i graph.pb -o model.dps");
  const std::vector<std::string> precious = {
      contents(folder_ / "graph.pb"), contents(folder_ / "data/set.000/coord.npy"),
      contents(folder_ / "data/type.raw"), "1\n\nCu 0 0 0\n", R"({"model": {}, "training": {}})"};
  for (const std::string& bytes : precious) {
    write_file(folder_ / "kept.out", bytes);
    for (const std::string command :
         {"model-devi -m graph.pb graph.pb -s data -o", "compress -i graph.pb -o", "info -l",
          "verify graph.pb model.dps --report", "transfer -O model.dps -r model.dps -o"}) {
      expect_refusal(command + " kept.out", "kept.out: the output is");
    }
    EXPECT_TRUE(contents(folder_ / "kept.out") == bytes);
  }
  write_file(folder_ / "detail.f.out", precious[0]);
  expect_refusal("test -m graph.pb -s data -d detail", "would replace a TensorFlow graph");
  expect_refusal("model-devi -m graph.pb graph.pb -s data -o model.dps", "a .dps model");
}

TEST_F(Outputs, EachReplacesItsOwnKind) {
  for (const std::string command :
       {"compress -i graph.pb -o out.dps", "test -m graph.pb -s data -d detail -a",
        "eval-desc -m graph.pb -s data", "convert-backend graph.pb out.dp", "info --json -l log",
        "export -m graph.pb -o out.onnx", "export -m graph.pb -o out.mindir"}) {
    text(command);
    text(command);
  }
}

TEST_F(Outputs, ASuffixGetsItsFormatExceptUnderTheNameDp) {
  for (const std::string command :
       {"compress -i graph.pb -o new.pb", "convert-from -i graph.pb -o new.PTH",
        "convert-from -i graph.pb -o new.dp", "model-devi -m graph.pb graph.pb -s data -o new.npy",
        "verify graph.pb graph.pb --report new.pdf"}) {
    expect_refusal(command, "names another format");
  }
  text("link-dp .");
  const std::string as_dp = fmt::format("cd '{}' && ./dp compress -i graph.pb -o new.pb >log 2>&1",
                                        folder_.path().string());
  EXPECT_EQ(std::system(as_dp.c_str()), 0);
  EXPECT_EQ(json("show new.pb")["format"], "dps");
}

TEST_F(Outputs, ModelDeviAppendsWholeTablesWithHeadersOfOneLine) {
  std::filesystem::rename(folder_ / "data", folder_ / "two\n3 lines");
  const std::string command = "model-devi -m graph.pb graph.pb -s 'two\n3 lines'";
  text(command);
  const std::string table = contents(folder_ / "model_devi.out");
  EXPECT_THAT(table, testing::StartsWith("# two\\x0a3 lines\n# step"));
  text(command);
  EXPECT_EQ(contents(folder_ / "model_devi.out"), table + table);
  text("test -m graph.pb -s 'two\n3 lines' -d detail");
  EXPECT_THAT(contents(folder_ / "detail.e.out"), testing::StartsWith("# two\\x0a3 lines"));
}

}  // namespace
}  // namespace dpsinter::test
