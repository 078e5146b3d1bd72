// Labels are read in every spelling and unit, or else the user hears of them.
#include <cmath>

#include "core/log.h"
#include "sample.h"
#include "systems/io/npy.h"
#include "systems/unknown_labels.h"

namespace dpsinter::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;

// One atom in a cell of 8 Å³, with further keys, and a column of the values 1 2 3.
Frame frame_with(const std::string& keys, const std::string& column = "tag") {
  const std::string head = "1\nLattice=\"2 0 0 0 2 0 0 0 2\" Properties=species:S:1:pos:R:3:";
  return read_text(head + column + ":R:3 " + keys + "\nH 1 0 0 1 2 3\n").frames.at(0);
}

std::vector<std::string> warnings_of(const std::string& keys, const std::string& column = "tag") {
  const WarningCapture capture;
  frame_with(keys, column);
  return capture.warnings;
}

TEST(XyzLabels, EverySpellingGivesTheLabel) {
  for (const std::string key : {"energy", "Energy", "free_energy", "REF_energy", "energies"}) {
    EXPECT_EQ(frame_with(key + "=-2").labels.energy, -2) << key;
  }
  for (const char* column : {"force", "forces", "REF_forces"}) {
    EXPECT_THAT(frame_with("", column).labels.forces, ElementsAre(1, 2, 3)) << column;
  }
  for (const std::string key : {"virial", "virials", "REF_virial"}) {
    EXPECT_EQ(frame_with(key + "=\"1 0 0 0 2 0 0 0 3\"").labels.virial.at(8), 3) << key;
  }
  for (const std::string key : {"stress", "stresses", "REF_stress"}) {
    EXPECT_EQ(frame_with(key + "=\"1 2 3 0 0 0\"").labels.virial.at(8), -24) << key;
  }
  const System system = read_text(
      "1\nLattice=\"2 0 0 0 2 0 0 0 2\" Properties=numbers:I:1:positions:R:3:stresses:R:6\n"
      "8 0 0 0 1 2 3 4 5 6\n");
  EXPECT_THAT(system.type_map, ElementsAre("O"));
  EXPECT_THAT(system.frames.at(0).labels.atomic_virial,
              ElementsAre(-8, -48, -40, -48, -16, -32, -40, -32, -24));
}

TEST(XyzLabels, UnitsAreConverted) {
  const Labels labels = read_system(sample_path("units.xyz")).frames.at(0).labels;
  EXPECT_NEAR(labels.energy.value_or(0), -6.80284656, 1e-8);
  EXPECT_NEAR(labels.virial.at(0), -210 * 0.01 / 160.2176634, 1e-12);
  EXPECT_NEAR(frame_with("force-unit=Hartree/Bohr", "forces").labels.forces.at(0), 51.422067, 1e-6);
  EXPECT_NEAR(frame_with("energy_unit=Ry virial=\"1 0 0 0 0 0 0 0 0\"").labels.virial.at(0),
              13.605693, 1e-6);
  const Frame small = frame_with("length-unit=nm dipole_unit=Debye unit_cell=primitive");
  EXPECT_EQ(small.positions.at(0)[0], 10);
  EXPECT_EQ(small.cell.volume(), 8000);
}

TEST(XyzLabels, UnitsThatAreUnknownOrUnclearAreRefused) {
  for (const auto& [keys, cause] :
       {std::pair{"energy-unit=erg", "line 2: energy-unit is \"erg\", expected a unit"},
        {"force_unit=eV", "force_unit is \"eV\""},
        {"stress-unit=psi", "stress-unit is \"psi\""},
        {"units=real", "the units are \"real\""},
        {"pos-unit=bohr", "different units"},
        {"energy-unit=eV energy_unit=Ha", "contradicts"},
        {"energy=-1 Hartree", "write it as energy-unit=hartree"}}) {
    const std::string given = keys;
    EXPECT_THAT(error_of([&] { frame_with(given); }), HasSubstr(cause));
  }
  EXPECT_THAT(error_of([] { read_text("1\n# CELL(abcABC): 9 9 9 90 90 90\nH 0 0 0\n"); }),
              HasSubstr("i-PI"));
  EXPECT_THAT(error_of([] { read_text("1\ncell=\"9 9 9\"\nH 0 0 0\n"); }), HasSubstr("Lattice"));
}

TEST(XyzLabels, BesideOtherUnitsEachLabelNeedsItsOwn) {
  for (const std::string unit : {"energy-unit=Ha", "length-unit=bohr"}) {
    EXPECT_THAT(error_of([&] { frame_with(unit, "forces"); }), HasSubstr("no force-unit"));
    EXPECT_THAT(error_of([&] { frame_with(unit + " stress=\"1 1 1 0 0 0\""); }),
                HasSubstr("no stress-unit"));
  }
}

TEST(XyzLabels, AreOfOneCalculation) {
  const auto labels_with = [](const std::string& keys) {
    const std::string head = "1\nProperties=species:S:1:pos:R:3:forces:R:3:REF_forces:R:3 ";
    return read_text(head + keys + "\nH 0 0 0 1 1 1 2 2 2\n").frames.at(0).labels;
  };
  EXPECT_THAT(labels_with("REF_energy=-7").forces, ElementsAre(2, 2, 2));
  EXPECT_THAT(labels_with("REF_energy=-7 energy=-6").forces, ElementsAre(1, 1, 1));
  EXPECT_EQ(frame_with("energy=-6 REF_energy=-7", "REF_forces").labels.energy, -7);
}

TEST(XyzLabels, NothingIsPassedOverInSilence) {
  EXPECT_THAT(warnings_of("energy=1 free_energy=1 virial=\"8 0 0 0 0 0 0 0 0\" units=metal "
                          "stress=\"-1 0 0 0 0 0\" energy_weight=2 force_field=eam"),
              IsEmpty());
  EXPECT_EQ(frame_with("REF_energy=2 energy=1").labels.energy, 1);
  EXPECT_THAT(warnings_of("REF_energy=2 energy=1"),
              ElementsAre(HasSubstr("energy and ref_energy differ, and energy is read")));
  EXPECT_THAT(warnings_of("dft_energy=2"), ElementsAre(HasSubstr("\"dft_energy\" is not read")));
  EXPECT_THAT(warnings_of("", "dft_force"), ElementsAre(HasSubstr("\"dft_force\" is not read")));

  const WarningCapture capture;
  read_text("1\nstress=\"1 1 1 0 0 0\"\nH 0 0 0\n1\nan atom, energy=3\nH 0 0 0\n");
  EXPECT_THAT(capture.warnings, ElementsAre(HasSubstr("free text"), HasSubstr("no volume")));
}

TEST(UnknownLabels, AreReadAndThenLeftOutOneByOne) {
  const TempFolder folder;
  copy_sample("npy", folder / "npy");
  std::vector<double> virial(18, 1);
  virial[12] = std::nan("");
  write_file(folder / "npy/set.000/virial.npy",
             npy_header(DType::float64, std::array<std::size_t, 2>{2, 9}) +
                 encode(DType::float64, virial));
  const System system = read_system((folder / "npy").string());
  EXPECT_TRUE(std::isnan(system.frames.at(1).labels.virial.at(3)));
  EXPECT_EQ(known_labels(system.frames[0]).virial.size(), 9);
  Labels expected = sample_frame(1).labels;
  expected.virial.clear();
  EXPECT_TRUE(known_labels(system.frames[1]) == expected);
  const WarningCapture capture;
  warn_of_unknown_labels(system);
  EXPECT_THAT(capture.warnings, ElementsAre(HasSubstr("virial label is not finite in 1 of 3")));

  copy_sample("raw", folder / "raw");
  write_file(folder / "raw/energy.raw", "1\nnan\n3\n");
  EXPECT_FALSE(known_labels(read_system((folder / "raw").string()).frames.at(1)).energy);
  EXPECT_FALSE(known_labels(frame_with("energy=inf")).energy);
}

TEST(UnknownLabels, OfVirtualAtomsDoNotCount) {
  const double nan = std::nan("");
  const Frame frame{.types = {0, virtual_type},
                    .labels = {.forces = {1, 2, 3, nan, nan, nan}, .atomic_energy = {nan, 1}}};
  EXPECT_THAT(known_labels(frame).forces, Pointwise(DoubleNear(0), {1, 2, 3, 0, 0, 0}));
  EXPECT_THAT(known_labels(frame).atomic_energy, IsEmpty());
}

}  // namespace
}  // namespace dpsinter::test
