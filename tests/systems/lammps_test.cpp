// LAMMPS's dumps, and the atom style of its data files. tests/interfaces has more from real LAMMPS.
#include "core/log.h"
#include "sample.h"

namespace dpsinter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string dump_of(const std::string& atoms, const std::string& flags = "pp pp pp") {
  return "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS " + flags +
         "\n-1 7\n0 8\n0 8\nITEM: ATOMS " + atoms;
}

TEST(LammpsDump, SortsForcesWithTheirAtomsAndConvertsUnits) {
  const std::string text = dump_of("fz fy fx x y z type id\n3 2 1 4 4 4 2 9\n6 5 4 1 1 1 1 3\n");
  const WarningCapture capture;
  const Frame frame = read_text(text).frames.at(0);
  EXPECT_THAT(frame.types, ElementsAre(0, 1));
  EXPECT_THAT(frame.labels.forces, ElementsAre(4, 5, 6, 1, 2, 3));
  const Frame nano = read_text("ITEM: UNITS\nnano\n" + text + text).frames.at(1);
  EXPECT_EQ(nano.positions.at(1), (Vec3{40, 40, 40}));
  EXPECT_NEAR(nano.labels.forces.at(3), 6.241509e-4, 1e-10);
  EXPECT_THAT(capture.warnings, ElementsAre(HasSubstr("it names no units")));
}

TEST(LammpsDump, TakesBoundariesFromItsFlags) {
  const std::string atoms = "type xs ys zs\n1 0 0 0\n1 0.5 0.5 0.5\n";
  const Frame frame = read_text(dump_of(atoms, "pp fs mm")).frames.at(0);
  EXPECT_THAT(frame.cell.periodic, ElementsAre(true, false, false));
  EXPECT_EQ(frame.positions.at(1), (Vec3{3, 4, 4}));
  EXPECT_THAT(read_text(dump_of(atoms, "")).frames.at(0).cell.periodic, testing::Each(true));
}

TEST(LammpsDump, NamesKeepTheNumbersOfTheirTypes) {
  const System system = read_text(dump_of("type element x y z\n3 H 0 0 0\n1 O 1 1 1\n"));
  EXPECT_THAT(system.type_map, ElementsAre("O", "type_2", "H"));
  EXPECT_THAT(system.frames.at(0).types, ElementsAre(2, 0));
  EXPECT_FALSE(read_system(sample_path("named.dump")).numbered);
}

TEST(LammpsDump, RefusesWhatIsDamagedOrUnclear) {
  const std::string good = dump_of("id type x y z\n1 1 0 0 0\n2 1 1 1 1\n");
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {good + "3 1 2 2 2\n", "line 12: found \"3 1 2 2 2\""},
           {good + "ITEM: TIMESTEP\n1\n", "ends before the atoms of a frame"},
           {replaced(good, "2 1 1 1 1\n", "") + good, "line 11: there are 2 columns"},
           {replaced(good, "2 1 1 1 1", "1 1 1 1 1"), "two atoms have the ID 1"},
           {replaced(good, "2 1 1 1 1", "2 1 1 nan 1"), "line 11: a coordinate is \"nan\""},
           {replaced(good, " type ", " mol "), "neither type nor element"},
           {replaced(good, " y z", " ys z"), "no positions"},
           {replaced(good, "pp pp pp", "pp pp"), "three flags"},
           {replaced(good, "-1 7", "7 -1"), "no length along x"},
           {replaced(good, "OF ATOMS", "OF ENTRIES"), "is not an item of a dump of atoms"},
           {"ITEM: UNITS\nlj\n" + good, "its units are \"lj\""},
           {good + dump_of("element x y z\nH 0 0 0\nH 1 1 1\n"), "in one way"},
           {dump_of("type element x y z\n1 H 0 0 0\n1 O 1 1 1\n"), "named both"},
           {dump_of("type element x y z\n1 C 0 0 0\n2 C 1 1 1\n"), "dump_modify element"}}) {
    const std::string given = text;
    EXPECT_THAT(error_of([&] { read_text(given); }), HasSubstr(cause));
  }
}

std::string data_of(const std::string& atoms, const std::string& counts = "") {
  return "title\n2 atoms\n2 atom types\n" + counts +
         "0 40 xlo xhi\n0 40 ylo yhi\n0 40 zlo zhi\n\nAtoms" + atoms;
}

void expect_two_atoms(const std::string& text) {
  const Frame frame = read_text(text).frames.at(0);
  EXPECT_THAT(frame.types, ElementsAre(1, 0)) << text;
  EXPECT_THAT(frame.positions, ElementsAre(Vec3{1.5, 2, 3.5}, Vec3{24, 5, 6})) << text;
}

TEST(LammpsData, TheColumnsSettleAStyleThatIsNotNamedOrIsStale) {
  for (const std::string comment : {"", " # atomic", " # full", " # charge", " # written by me"}) {
    for (const char* atoms : {
             "1 2 1.5 2 3.5\n2 1 24 5 6\n",
             "1 2 -0.5 1.5 2 3.5\n2 1 0.5 24 5 6\n",
             "1 2 0 1.5 2 3.5 0 0 0\n2 1 0 24 5 -34 0 0 1\n",
             "1 7 2 1.5 2 3.5\n2 8 1 24 5 6\n",
             "1 1 2 -0.5 1.5 2 3.5\n2 1 1 0.5 24 5 6\n",
             "1 1 2 0 1.5 2 3.5 0 0 0\n2 2 1 0 -16 5 6 1 0 0\n",
             "1 2 0.5 7.8 1.5 2 3.5\n2 1 0.5 7.8 24 5 6\n",
             "1 2 1.5 2 3.5 0 0 1 2.2\n2 1 24 5 6 0 0 1 2.2\n",
         }) {
      expect_two_atoms(data_of(comment + "\n\n" + atoms));
    }
  }
  expect_two_atoms(data_of(" # hybrid\n\n1 2 1.5 2 3.5 0.1\n2 1 24 5 6 0.1\n"));
  expect_two_atoms(data_of(" # peri\n\n1 2 1 1 1.5 2 3.5\n2 1 1 1 24 5 6\n"));
}

TEST(LammpsData, AmbiguousColumnsAreRefusedUnlessTheRestOfTheFileSettlesThem) {
  const auto refusal = [](const std::string& text) { return error_of([&] { read_text(text); }); };
  const std::string six = "\n\n1 1 2 1.5 2 3.5\n2 1 1 24 5 6\n";
  EXPECT_THAT(refusal(data_of(six)), HasSubstr("ambiguous: the atom styles charge and molecular"));
  EXPECT_THAT(refusal(data_of(" # charge" + six)), HasSubstr("the charges look like types"));
  expect_two_atoms(data_of(" # molecular" + six));
  expect_two_atoms(data_of(six, "1 bonds\n"));
  expect_two_atoms(data_of(" # charge" + six, "1 bonds\n"));

  const std::string seven = "\n\n1 1 2 0.5 1.5 2 3.5\n2 1 1 0.5 24 5 6\n";
  EXPECT_THAT(refusal(data_of(seven)), HasSubstr("full and sphere"));
  expect_two_atoms(data_of(seven + "\nMasses\n\n1 1\n2 1\n"));

  EXPECT_THAT(refusal(data_of("\n\n1 2 1 2 3 0 0 1 2\n2 1 4 5 6 0 0 1 2\n")), HasSubstr("spin"));
  // A type that is out of range must not turn the molecules into types.
  EXPECT_THAT(refusal(data_of("\n\n1 1 3 1 2 3\n2 1 1 4 5 6\n")), HasSubstr("ambiguous"));
  EXPECT_THAT(refusal(data_of("\n\n1 2 1.5 2 3.5 0.1\n2 1 24 5 6 0.1\n")), HasSubstr("# hybrid"));
}

TEST(LammpsData, MassesThatContradictTheModelsOrderAreRefused) {
  const auto matching = [](const std::string& masses) {
    System system = read_text(data_of("\n\n1 1 0 0 0\n2 2 1 1 1\n\nMasses\n\n" + masses));
    return error_of([&] { match_types(system, {"O", "H"}, 2); });
  };
  EXPECT_THAT(matching("1 1.00794\n2 16\n"),
              HasSubstr("type 1 has the mass of H, but by number it is the model's O"));
  for (const char* masses : {"1 15.999\n2 1.008\n", "1 16\n2 2\n", "1 16\n2 16\n", "1 1\n2 1.5\n",
                             "1 1.008 # H\n2 16 # O\n"}) {
    EXPECT_EQ(matching(masses), "(no error)") << masses;
  }
}

TEST(LammpsData, LengthsAreInTheUnitsOfTheTitle) {
  const Frame frame =
      read_text(replaced(sample_bytes("lammps.lmp"), "units = metal", "units = nano")).frames.at(0);
  EXPECT_NEAR(frame.cell.vectors[1][0], 15, 1e-10);
  EXPECT_NEAR(frame.positions.at(4)[0], 75, 1e-10);
}

}  // namespace
}  // namespace dpsinter::test
