#include "cli/program.h"
#include "core/text.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "systems/io/npy.h"
#include "systems/read_system.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using Table = std::vector<std::vector<double>>;

Table numbers_in(const fs::path& path) {
  Table rows;
  const std::string text = contents(path);
  LineReader reader(text);
  while (const auto line = reader.next()) {
    if (line->starts_with('#')) continue;
    rows.emplace_back();
    for (const auto word : split_words(*line)) rows.back().push_back(to_double(word).value());
  }
  return rows;
}

TEST_F(Cli, CompressReportsAndTouchesOnlyItsOutput) {
  auto expected = files();
  expected.insert("graph.dps");
  EXPECT_THAT(
      text("compress -i graph.pb -o graph.dps"),
      AllOf(HasSubstr("time per atom"), HasSubstr("mean shift"), HasSubstr("probe structures")));
  EXPECT_EQ(files(), expected);
  EXPECT_TRUE(contents(folder_ / "graph.pb") == contents(fixture("models/plain/model.pb")));

  const auto report = json("test -m graph.dps -s data");
  EXPECT_EQ(report["engine"]["precision"], "float32");
  EXPECT_LT(report["errors"]["force"]["max"], 1e-4);

  EXPECT_THAT(text("compress -i graph.dps -o again.dps"), HasSubstr("nothing changed"));
  EXPECT_TRUE(contents(folder_ / "again.dps") == contents(folder_ / "graph.dps"));
  EXPECT_EQ(json("compress -i graph.dps -o graph.dps")["changed"], false);
}

TEST_F(Cli, CompressMeasuresOnDataWhatTestThenFinds) {
  const auto report = json("compress -i graph.pb -o small --data data --threads 1");
  EXPECT_EQ(report["measured_on"], "data");
  EXPECT_EQ(report["after"]["bytes"], fs::file_size(folder_ / "small.dps"));
  const double found = json("test -m small -s data --threads 1")["errors"]["force"]["rmse"];
  EXPECT_DOUBLE_EQ(report["after"]["label_errors"]["force"]["rmse"], found);
  EXPECT_NEAR(report["after"]["errors"]["force"]["rmse"], found, 1e-11);
}

TEST_F(Cli, CompressTakesTheFlagsAndDefaultNamesOfDp) {
  fs::rename(folder_ / "graph.pb", folder_ / "frozen_model.pb");
  text(
      "--tf compress -s 0.01 -e 5 -f -1 -c unused -t input.json -m master --precision float64 -v 3 "
      "-l log");
  const auto shown = json("show frozen_model_compressed.dps");
  EXPECT_EQ(shown["precision"], "float64");
  EXPECT_EQ(shown["descriptor"][0]["tables"], 4);
  EXPECT_EQ(shown["history"][0]["config"]["extrapolate"], 5);
  EXPECT_THAT(contents(folder_ / "log"), HasSubstr("force error"));
}

TEST_F(Cli, ConvertFromKeepsEveryBit) {
  text("convert-from auto -i graph.pb -o same.dps");
  EXPECT_EQ(json("test -m same.dps -s data -a")["errors"],
            json("test -m graph.pb -s data -a")["errors"]);
}

TEST_F(Cli, ShowDescribesTheModel) {
  const auto shown = json("show models/params/model.pb");
  EXPECT_EQ(shown["fitting_net"]["numb_fparam"], 2);
  EXPECT_EQ(shown["descriptor"][0]["type"], "se_e2_a");
  EXPECT_THAT(split_words(text("show graph.pb type-map")), testing::SizeIs(3));
  EXPECT_EQ(json("show graph.pb type-map"), nlohmann::json::parse(R"({"type_map": ["Cu", "Ag"]})"));
}

TEST_F(Cli, TestWritesLabelsBesidePredictionsWithEveryDigit) {
  EXPECT_THAT(text("test -m graph.pb -s data -n 1 -d out -a --engine reference"),
              HasSubstr("Force  RMSE        : "));
  const Frame frame = read_system(folder_ / "data").frames[0];
  const auto atoms = static_cast<double>(frame.size());
  const std::vector<std::tuple<const char*, std::vector<double>, double>> outputs = {
      {"e", {*frame.labels.energy}, 1},
      {"e_peratom", {*frame.labels.energy}, atoms},
      {"f", frame.labels.forces, 1},
      {"v", frame.labels.virial, 1},
      {"v_peratom", frame.labels.virial, atoms},
      {"s", frame.labels.virial, -frame.cell.volume()},
      {"ae", frame.labels.atomic_energy, 1},
      {"av", frame.labels.atomic_virial, 1}};
  for (auto [suffix, expected, divisor] : outputs) {
    SCOPED_TRACE(suffix);
    for (double& value : expected) value /= divisor;
    std::array<std::vector<double>, 2> sides;
    for (const auto& row : numbers_in(folder_ / fmt::format("out.{}.out", suffix))) {
      for (std::size_t i = 0; i < row.size(); ++i) sides[2 * i / row.size()].push_back(row[i]);
    }
    EXPECT_THAT(sides[0], Pointwise(testing::DoubleEq(), expected));
    EXPECT_THAT(sides[1], Pointwise(DoubleNear(1e-9), expected));
  }
  EXPECT_THAT(contents(folder_ / "out.f.out"),
              testing::StartsWith("# data: data_fx data_fy data_fz pred_fx pred_fy pred_fz\n"));
}

TEST_F(Cli, TestMatchesElementsByNameInEverySystemOfAList) {
  fs::copy(folder_ / "data", folder_ / "swapped", fs::copy_options::recursive);
  std::string types = contents(folder_ / "data/type.raw");
  for (char& c : types) c = c == '0' || c == '1' ? static_cast<char>('0' + '1' - c) : c;
  write_file(folder_ / "swapped/type.raw", types);
  write_file(folder_ / "swapped/type_map.raw", "Ag\nCu\nXe\n");
  write_file(folder_ / "list", "data\r\nswapped\r\n");
  const auto report = json("test -m graph.pb -f list");
  EXPECT_EQ(report["systems"][1]["errors"], report["systems"][0]["errors"]);
  EXPECT_LT(report["errors"]["force"]["max"], 1e-8);
}

TEST_F(Cli, AModelWithNoNamesIsNeverGuessedAtAndCanBeNamed) {
  Model bare = load_model(folder_ / "graph.pb");
  bare.type_map.clear();
  write_file(folder_ / "bare.dps", write_dps(bare));
  write_file(folder_ / "pair.xyz", "2\nenergy=0\nAg 0 0 0\nCu 2 0 0\n");
  write_file(folder_ / "POSCAR",
             "pair\n20\n1 0 0\n0 1 0\n0 0 1\nAg Cu\n1 1\nDirect\n0 0 0\n.1 0 0\n");
  expect_refusal("test -m bare.dps -s pair.xyz", "--name-types");
  expect_refusal("model-devi -m bare.dps graph.pb -s POSCAR", "number theirs differently");
  write_file(folder_ / "list", "data\nPOSCAR\n");
  EXPECT_THAT(run("test -m bare.dps -s POSCAR").err, HasSubstr("to be Ag Cu"));
  EXPECT_THAT(
      run("test -m bare.dps -f list").err,
      AllOf(HasSubstr("its type 0 is Ag, but that of data is Cu"), HasSubstr("--name-types")));
  fs::create_directory(folder_ / "both");
  for (const char* copy : {"both/a", "both/b"})
    fs::copy(folder_ / "data", folder_ / copy, fs::copy_options::recursive);
  write_file(folder_ / "both/b/type_map.raw", "Ag Cu\n");
  for (const std::string command : {"change-bias", "eval-desc -m", "model-devi -m bare.dps"})
    EXPECT_THAT(run(command + " bare.dps -s both").err, HasSubstr("its type 0 is Ag")) << command;

  expect_refusal("convert-from -i bare.dps --name-types Cu", "1 names for 2 types");
  expect_refusal("compress -i graph.pb --name-types Ag Cu", "already have the names Cu Ag");
  text("convert-from -i bare.dps -o named.dps --name-types Cu Ag");
  EXPECT_EQ(json("test -m named.dps -s pair.xyz")["errors"],
            json("test -m graph.pb -s pair.xyz")["errors"]);
}

// Scripts rely on these, so a key may be added but never renamed or removed.
TEST_F(Cli, JsonKeepsItsKeys) {
  const auto expect = [&](const std::string& command, const std::string& paths) {
    const auto report = json(command);
    for (const auto path : split_words(paths)) {
      EXPECT_TRUE(report.contains(nlohmann::json::json_pointer("/" + std::string(path))))
          << command << ": " << path;
    }
  };
  expect("compress -i graph.pb -o small --data data",
         "input output changed measured_on frames atoms rms_force before/bytes before/precision "
         "after/microseconds_per_atom after/errors/energy_per_atom/mean "
         "after/label_errors/force/rmse");
  expect("test -m small -s data -a",
         "model engine/name systems/0/system systems/0/frames systems/0/errors/energy/mae "
         "errors/virial/rmse errors/virial_per_atom/max errors/stress errors/atomic_energy "
         "errors/atomic_virial");
  expect("model-devi -m small graph -s data",
         "models output systems/0/system systems/0/frames/0/step systems/0/frames/0/devi_e "
         "systems/0/frames/0/max_devi_f systems/0/frames/0/avg_devi_v");
  expect("neighbor-stat -s data -r 4", "type_map min_nbor_dist max_nbor_size");
  expect("show small",
         "format precision ntypes type_map min_nbor_dist descriptor/0/rcut descriptor/0/rcut_smth "
         "descriptor/0/sel descriptor/0/channels descriptor/0/axis_neuron descriptor/0/embedding "
         "descriptor/0/embeddings descriptor/0/neuron descriptor/0/exclude_types "
         "descriptor/0/table_intervals descriptor/0/table_min_distance "
         "fitting_net/activation_function fitting_net/resnet_dt fitting_net/numb_aparam "
         "fitting_net/atom_ener size/parameters size/table_values size/bytes history/0/algorithm");
  expect("bench -m small -s data --seconds 0",
         "model system engine atoms steps microseconds_per_atom best_microseconds_per_atom "
         "load_seconds first_step_seconds peak_memory_bytes fitting_gflops peak_gflops");
  expect("info", "version build dps_version instruction_set instruction_sets threads devices");
}

TEST_F(Cli, EvalDescAgreesWithDeePMDKit) {
  const Array expected = parse_npy(contents(folder_ / "data/set.000/descriptor.npy"));
  text("eval-desc -m graph.pb -s data/");
  const Array found = parse_npy(contents(folder_ / "desc/data.npy"));
  EXPECT_EQ(found.shape.size(), 3U);
  EXPECT_THAT(found.values, Pointwise(DoubleNear(1e-9), expected.values));
}

TEST_F(Cli, ModelDeviAgreesWithDeePMDKit) {
  SKIP_WITHOUT_SHARED();
  const fs::path committee = shared_folder() / "corpus/published/na-committee";
  fs::create_directory_symlink(committee, folder_ / "na");
  text("model-devi -m na/model.pb na/model.1.pb na/model.2.pb na/model.3.pb -s na/data");
  const Table expected = numbers_in(committee / "model_devi.out");
  const Table found = numbers_in(folder_ / "model_devi.out");
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t row = 0; row < found.size(); ++row)
    EXPECT_THAT(found[row], Pointwise(DoubleNear(2e-7), expected[row]));
}

TEST_F(Cli, TheRealErrorOfTwoModelsFollowsFromTheirOwn) {
  // graph.pb made the labels, so the other model carries the whole mean square error.
  text("test -m models/relu/model.pb -s data -n 1 -d other");
  const Table forces = numbers_in(folder_ / "other.f.out");
  const auto row = json(
      "model-devi -m graph.pb models/relu/model.pb -s data --real_error --atomic --relative 0.5")
      ["systems"][0]["frames"][0];
  for (std::size_t atom = 0; atom < forces.size(); ++atom) {
    const std::vector<double>& f = forces[atom];
    const double error = std::hypot(f[0] - f[3], f[1] - f[4], f[2] - f[5]) / std::sqrt(2);
    EXPECT_NEAR(row["atm_devi_f"][atom], error / (std::hypot(f[0], f[1], f[2]) + 0.5), 1e-8);
  }
  EXPECT_EQ(numbers_in(folder_ / "model_devi.out")[0].size(), 8 + forces.size());
}

TEST_F(Cli, NeighborStatCountsTheShellsOfACrystal) {
  write_file(folder_ / "POSCAR",
             "CsCl\n4\n1 0 0\n0 1 0\n0 0 1\nCs Cl\n1 1\nDirect\n0 0 0\n.5 .5 .5\n");
  EXPECT_EQ(text("neighbor-stat -s POSCAR -r 4.1 -t Cl Na Cs"),
            "type_map: [Cl Na Cs]\nmin_nbor_dist: 3.464102\nmax_nbor_size: [8 0 8]\n");
  EXPECT_EQ(json("neighbor-stat -s POSCAR -r 4.1 --mixed-type")["max_nbor_size"],
            nlohmann::json::array({14}));
}

TEST_F(Cli, BenchRunsTheSupercellOnTheEngineAskedFor) {
  const std::string set = json("info")["instruction_sets"].back();
  const auto report = json(
      "bench -m graph.pb -s data --replicate 2 1 3 --seconds 0 --threads 3 --precision float32 "
      "--instruction-set " +
      set);
  EXPECT_EQ(report["atoms"], 6 * read_system(folder_ / "data").frames[0].size());
  EXPECT_EQ(
      report["engine"],
      nlohmann::json(
          {{"name", "cpu"}, {"precision", "float32"}, {"threads", 3}, {"instruction_set", set}}));
  EXPECT_GT(report["microseconds_per_atom"], 0);
}

TEST_F(Cli, BadInputGetsOneMessageThatNamesTheFile) {
  write_file(folder_ / "cut.pb", contents(folder_ / "graph.pb").substr(0, 20000));
  write_file(folder_ / "gold.xyz", "1\n\nAu 0 0 0\n");
  write_file(folder_ / "copper.xyz", "1\n\nCu 0 0 0\n");
  write_file(folder_ / "nan.xyz", "1\n\nCu 0 nan 0\n");
  write_file(folder_ / "flat.xyz", "1\nLattice=\"3 0 0 0 3 0 3 3 0\"\nCu 0 0 0\n");
  write_file(folder_ / "same.xyz", "1\n\nCu 0 0 0\n2\n\nCu 0 0 0\nCu 0 0 0\n");
  expect_refusal("compress -i cut.pb", "cut.pb: ");
  expect_refusal("compress -i gone.pb", "gone.pb: cannot open");
  expect_refusal("compress -i graph.pb -o no/out.dps", "no/out.dps: cannot write");
  expect_refusal("compress -i graph.pb --data gold.xyz",
                 "gold.xyz: element \"Au\" is not in the model's type map (Cu Ag)");
  expect_refusal("compress -i graph.pb -s nan", "--step");
  expect_refusal("test -m models/params/model.pb -s copper.xyz -d out",
                 "copper.xyz: the model needs fparam");
  expect_refusal("test -m graph.pb -s nan.xyz", "nan.xyz");
  expect_refusal("bench -m graph.pb -s flat.xyz", "singular");
  expect_refusal("bench -m graph.pb -s copper.xyz --replicate 2 2 2",
                 "copper.xyz: cannot replicate");
  expect_refusal("model-devi -m graph.pb graph.pb -s same.xyz",
                 "same.xyz, frame 1: atoms 0 and 1 are at the same point");
  expect_refusal("compres", "compres");
}

TEST_F(Cli, AFailedSaveLeavesTheLastGoodFile) {
  write_file(folder_ / "out.dps", "good");
  expect_refusal("convert-from -i graph.pb -o out.dps", "out.dps: cannot write: File too large",
                 "ulimit -f 2 &&");
  EXPECT_EQ(contents(folder_ / "out.dps"), "good");
}

}  // namespace
}  // namespace dpsinter::test
