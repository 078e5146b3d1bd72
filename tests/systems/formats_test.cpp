// Every format gives the values that were written, and systems are found where they are.
#include <algorithm>

#include "sample.h"
#include "systems/io/elements.h"
#include "systems/io/npy.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using testing::ElementsAre;

void expect_near(const Vec3& actual, const Vec3& expected) {
  for (int axis = 0; axis < 3; ++axis) EXPECT_NEAR(actual[axis], expected[axis], 1e-12);
}

void expect_structure(System system, const Frame& expected = sample_frame(0)) {
  ASSERT_EQ(system.frames.size(), 1);
  ASSERT_FALSE(system.type_map.empty());
  match_types(system, sample_names, 3);
  const Frame& frame = system.frames[0];
  ASSERT_EQ(frame.types, expected.types);
  EXPECT_EQ(frame.cell.periodic, expected.cell.periodic);
  for (int k = 0; k < 3; ++k) expect_near(frame.cell.vectors[k], expected.cell.vectors[k]);
  for (std::size_t i = 0; i < frame.size(); ++i)
    expect_near(frame.positions[i], expected.positions[i]);
}

Frame only_frame(const std::string& text) { return read_text(text).frames.at(0); }

TEST(Formats, DataSetsKeepEveryValueAndLabel) {
  for (const std::string name : {"npy", "npy/", "raw", "mixed", "dpdata.hdf5", "dpdata.hdf5#",
                                 "dpdata.hdf5#/", "dpdata.lmdb", "ase.xyz"}) {
    SCOPED_TRACE(name);
    const System system = read_system(sample_path(name));
    EXPECT_EQ(system.type_map, sample_names);
    ASSERT_EQ(system.frames.size(), 3);
    for (int index = 0; index < 3; ++index) {
      Frame expected = sample_frame(index);
      if (name == "ase.xyz") expected.labels.atomic_virial.clear();
      EXPECT_TRUE(system.frames[index] == expected) << "frame " << index;
    }
  }
}

TEST(Formats, OneTriclinicFrameIsTheSameInEveryStructureFile) {
  for (const char* name : {"cartesian.poscar", "selective.poscar", "vasp4.poscar", "dpdata.lmp",
                           "charge.lmp", "full.lmp", "lammps.lmp", "named.dump"}) {
    SCOPED_TRACE(name);
    expect_structure(read_text(sample_bytes(name)));
  }
  Frame sorted = sample_frame(0);
  std::rotate(sorted.positions.begin() + 1, sorted.positions.end() - 1, sorted.positions.end());
  sorted.types = {0, 0, 1, 1, 2};
  expect_structure(read_system(sample_path("dpdata.poscar")), sorted);

  Frame turned = sample_frame(0);
  for (Vec3& v : turned.cell.vectors) v = {v[2], v[0], v[1]};
  for (Vec3& v : turned.positions) v = {v[2], v[0], v[1]};
  expect_structure(read_system(sample_path("general.lmp")), turned);
  expect_structure(read_system(sample_path("general.dump")), turned);

  System unnamed = read_system(sample_path("scaled.dump"));
  EXPECT_TRUE(unnamed.type_map.empty());
  unnamed.type_map = sample_names;
  expect_structure(unnamed);
}

TEST(Formats, NoCellMeansOpenBoundaries) {
  Frame molecule = sample_frame(0);
  molecule.cell = {};
  expect_structure(read_system(sample_path("plain.xyz")), molecule);
  const TempFolder folder;
  copy_sample("nopbc", folder.path());
  expect_structure(read_system(folder.path().string()), molecule);
  fs::remove(folder / "set.000/box.npy");
  expect_structure(read_system(folder.path().string()), molecule);
}

TEST(Formats, TextAsPeopleSaveItReadsTheSame) {
  const auto untidy = [](std::string text) {
    std::replace(text.begin(), text.end(), ' ', '\t');
    return "\xEF\xBB\xBF" + replaced(text, "\n", " \t\r\n") + "\r\n \r\n";
  };
  for (const char* name : {"ase.xyz", "selective.poscar", "vasp4.poscar", "lammps.lmp", "full.lmp",
                           "named.dump", "ase.xdatcar"}) {
    const System clean = read_system(sample_path(name));
    const System system = read_text(untidy(sample_bytes(name)));
    EXPECT_TRUE(system.frames == clean.frames) << name;
    EXPECT_EQ(system.type_map, clean.type_map) << name;
  }
  const TempFolder folder;
  for (const auto& entry : fs::directory_iterator(sample_path("raw"))) {
    const std::string name = entry.path().filename().string();
    write_file(folder / name, untidy(sample_bytes("raw/" + name)));
  }
  const System system = read_system(folder.path().string());
  EXPECT_TRUE(system.frames == read_system(sample_path("raw")).frames);
  EXPECT_EQ(system.type_map, sample_names);
}

TEST(Npy, ReadsEveryWidthOrderAndVersion) {
  for (const std::string name : {"f2", "f4-big", "f8-fortran", "i1", "i2-big", "i8", "u1"}) {
    const Array array = parse_npy(sample_bytes("arrays/" + name + ".npy"));
    ASSERT_EQ(describe_shape(array.shape), "[2, 3, 4]") << name;
    for (int i = 0; i < 24; ++i) EXPECT_EQ(array[i], name == "u1" ? i + 200 : i - 12) << name;
  }
}

TEST(Npy, WritesTheBytesThatNumpyDoes) {
  for (const auto& [name, dtype] : {std::pair{"arrays/f2.npy", DType::float16},
                                    {"npy/set.000/energy.npy", DType::float32},
                                    {"mixed/set.000/force.npy", DType::float64}}) {
    const Array array = parse_npy(sample_bytes(name));
    EXPECT_EQ(npy_header(dtype, array.shape) + encode(dtype, array.values), sample_bytes(name));
  }
}

TEST(DataFolder, TakesTheShapesAndNamesThatDeepmdKitDoes) {
  const TempFolder folder;
  copy_sample("npy", folder.path());
  const auto reshape = [&](const std::string& name, const std::vector<std::size_t>& shape) {
    const Array array = parse_npy(sample_bytes("npy/" + name));
    write_file(folder / name,
               npy_header(DType::float64, shape) + encode(DType::float64, array.values));
  };
  reshape("set.001/coord.npy", {15});
  reshape("set.001/energy.npy", {});
  reshape("set.000/force.npy", {10, 3});
  reshape("set.000/box.npy", {2, 3, 3});
  reshape("set.000/aparam.npy", {10, 2});
  fs::rename(folder / "set.000/atom_ener.npy", folder / "set.000/atomic_ener.npy");
  fs::remove(folder / "type_map.raw");
  write_file(folder / "type.raw", "# O H Na\n0 1 1.0e+00 2 0");
  write_file(folder / "set.000.tar", "an archive");
  const System system = read_system(folder.path().string());
  EXPECT_TRUE(system.type_map.empty());
  EXPECT_TRUE(system.frames == read_system(sample_path("npy")).frames);
}

TEST(Hdf5, ReadsCompressedMixedTypesWithVirtualAtoms) {
  const System system = read_system(sample_path("groups.hdf5#/good/mixed"));
  EXPECT_EQ(system.type_map, sample_names);
  EXPECT_EQ(system.frames.at(0).types, (std::vector{2, 1, virtual_type, 0, virtual_type}));
  EXPECT_EQ(system.frames.at(0).positions, sample_frame(0).positions);
  EXPECT_FALSE(system.frames.at(0).cell.any_periodic());
}

TEST(Xyz, StressBecomesAVirialAndAxesMayBeOpen) {
  const std::string text = sample_bytes("slab.xyz");
  const std::string voigt = replaced(text, "0.01 0.06 0.05 0.06 0.02 0.04 0.05 0.04 0.03",
                                     "0.01 0.02 0.03 0.04 0.05 0.06");
  for (const Frame& frame : {only_frame(text), only_frame(voigt)}) {
    EXPECT_EQ(frame.cell.periodic, (std::array{true, false, true}));
    const std::array stress = {0.01, 0.06, 0.05, 0.06, 0.02, 0.04, 0.05, 0.04, 0.03};
    ASSERT_EQ(frame.labels.virial.size(), 9);
    for (int k = 0; k < 9; ++k) EXPECT_NEAR(frame.labels.virial[k], -210 * stress[k], 1e-12);
  }
}

TEST(Xyz, FramesMayDifferInSizeColumnsAndSpelling) {
  const System system = read_text(
      "1\nPROPERTIES=force:R:3:Z:I:1:pos:R:3 lattice = [[3, 0, 0], [1, 4, 0], [0, 0, 5]] "
      "name= Energy=-1.5D0 flag\n1 2 3 29 4 5 6\n\n"
      "2\nit's water, energy = -76.4 Hartree\nH 0 0 0 9\nCu 1 0 0 9");
  EXPECT_EQ(system.type_map, (Names{"Cu", "H"}));
  ASSERT_EQ(system.frames.size(), 2);
  const Frame first{.cell = {{{{3, 0, 0}, {1, 4, 0}, {0, 0, 5}}}, {true, true, true}},
                    .positions = {{4, 5, 6}},
                    .types = {0},
                    .labels = {-1.5, {1, 2, 3}}};
  EXPECT_TRUE(system.frames[0] == first);
  EXPECT_TRUE(system.frames[1] == (Frame{.positions = {{0, 0, 0}, {1, 0, 0}}, .types = {1, 0}}));
  EXPECT_EQ(element_symbol(79), "Au");
  EXPECT_EQ(element_symbol(last_element), "Og");
}

TEST(Poscar, ScalesTheCellAndCartesianPositions) {
  const auto expect_scale = [](const std::string& line, const Vec3& k) {
    const std::string head = "7\n" + line + "\n1 0 0\n1 2 0\n0 1 3\nSi\n1\n";
    const Frame frame = only_frame(head + "K\n1 1 1\n");
    expect_near(frame.cell.vectors[1], {k[0], 2 * k[1], 0});
    expect_near(frame.cell.vectors[2], {0, k[1], 3 * k[2]});
    expect_near(frame.positions.at(0), k);
    expect_near(only_frame(head + "d\n0 0 1 Si\n").positions.at(0), frame.cell.vectors[2]);
  };
  expect_scale("2 ! a comment", {2, 2, 2});
  expect_scale("-162", {3, 3, 3});
  expect_scale("2 3 4", {2, 3, 4});
}

TEST(Poscar, NamesComeFromPotentialsOrAnExactTitle) {
  const std::string text = sample_bytes("cartesian.poscar");
  expect_structure(read_text(
      replaced(text, " O   H   Na  O  \n   1   2   1", "O_s H/1a2b Na_pv/6a2f546d\nO\n1 2 1\n")));
  const System bare = read_text(replaced(sample_bytes("vasp4.poscar"), "O  H  Na O", "Na in O H"));
  EXPECT_TRUE(bare.type_map.empty());
  EXPECT_EQ(bare.frames.at(0).types, (std::vector{0, 1, 1, 2, 3}));
}

TEST(LammpsData, SortsByIdAndNeverNamesTypesFromMasses) {
  const std::string head =
      "2\n2 atoms\n1 bonds\n2 atom types\n0 4 xlo xhi\n0 4 ylo yhi\n-2 2 zlo zhi\n\n"
      "Masses\n\n1 15.999\n2 1.008 # light\n\nBonds\n\n1 1 7 30\n\n";
  for (const char* atoms :
       {"Atoms\n\n30 1 1 2 3\n7 2 3 2 1\n", "Atoms\n\n30 1 1 2 -1 0 0 1\n7 2 3 2 1 0 0 0\n",
        "Atoms # molecular/kk\n\n30 2 1 1 2 3\n7 1 2 3 2 1 # H\n",
        "Atoms # spin\n\n30 1 1 2 3 0 0 1 2\n7 2 3 2 1 0 0 1 2\n"}) {
    const System system = read_text(head + atoms);
    EXPECT_TRUE(system.type_map.empty());
    EXPECT_EQ(system.frames.at(0).types, (std::vector{1, 0})) << atoms;
    EXPECT_EQ(system.frames.at(0).positions, (std::vector<Vec3>{{3, 2, 1}, {1, 2, 3}})) << atoms;
  }
}

TEST(FindSystems, SearchesFoldersPastLoopsAndStrayFiles) {
  const TempFolder folder;
  copy_sample("npy", folder / "data/b#1");
  copy_sample("raw", folder / "data/a/deep");
  copy_sample("raw", folder / "elsewhere");
  write_file(folder / "data/POSCAR", sample_bytes("dpdata.poscar"));
  fs::create_directory_symlink("..", folder / "data/a/loop");
  fs::create_directory_symlink(".", folder / "data/b#1/self");
  fs::create_symlink("knot", folder / "data/knot");
  fs::create_directory_symlink("../elsewhere", folder / "data/c");
  const std::string root = (folder / "data").string();
  EXPECT_EQ(find_systems(root), (Names{root + "/a/deep", root + "/b#1", root + "/c"}));
  EXPECT_EQ(find_systems(root + "/b#1"), Names{root + "/b#1"});
  EXPECT_EQ(find_systems(root + "/POSCAR"), Names{root + "/POSCAR"});
}

TEST(FindSystems, SearchesHdf5GroupsPastCycles) {
  const std::string file = sample_path("groups.hdf5");
  EXPECT_EQ(find_systems(file + "#good/"), Names{file + "#/good/mixed"});
  const Names all = find_systems(file);
  ASSERT_EQ(all.size(), 6);
  EXPECT_EQ(all.front(), file + "#/bad/link");
}

TEST(FindSystems, ReadsAList) {
  const TempFolder folder;
  write_file(folder / "list", "\xEF\xBB\xBFmy data/a \r\n\r\n# old\r\nb.hdf5#/c");
  EXPECT_EQ(read_system_list((folder / "list").string()), (Names{"my data/a", "b.hdf5#/c"}));
}

TEST(FindSystems, ReadsDeepmdKitsWaterData) {
  SKIP_WITHOUT_SHARED();
  std::vector<std::size_t> frames;
  for (const std::string& name : find_systems((shared_folder() / "data/water").string())) {
    const System system = read_system(name);
    EXPECT_EQ(system.type_map, (Names{"O", "H"}));
    EXPECT_EQ(system.frames.back().labels.forces.size(), 3 * 192);
    frames.push_back(system.frames.size());
  }
  EXPECT_THAT(frames, ElementsAre(80, 160, 80, 80));
}

std::vector<int> matched(const Names& own, std::vector<int> types, const Names& model) {
  System system{"data", own, {Frame{.types = std::move(types)}}};
  match_types(system, model, 3);
  return system.frames[0].types;
}

TEST(MatchTypes, GoesByNameWhereBothSidesHaveNames) {
  EXPECT_EQ(matched({"Na", "O", "H"}, {0, 1, -1, 2, 1}, sample_names),
            (std::vector{2, 0, -1, 1, 0}));
  EXPECT_EQ(matched({"H"}, {0, 0}, sample_names), (std::vector{1, 1}));
  EXPECT_EQ(matched({"Xe", "Na"}, {1}, sample_names), std::vector{2});
  EXPECT_EQ(error_of([] {
              matched({"Xe", "Na"}, {1, 0}, sample_names);
            }),
            "data: element \"Xe\" is not in the model's type map (O H Na)");
}

TEST(MatchTypes, KeepsNumbersWhereASideHasNoNames) {
  EXPECT_EQ(matched({}, {2, 0}, sample_names), (std::vector{2, 0}));
  EXPECT_EQ(matched({"H", "O"}, {1, 0}, {}), (std::vector{1, 0}));
  EXPECT_EQ(error_of([] { matched({}, {3}, sample_names); }),
            "data: it has atoms of type 3, but the model's types are 0 to 2");
}

TEST(Replicate, ShiftsCopiesByCellVectors) {
  const Frame frame = sample_frame(0);
  const Frame large = replicate(frame, {2, 1, 3});
  ASSERT_EQ(large.size(), 30);
  EXPECT_EQ(large.cell.vectors, (Mat3{{{12, 0, 0}, {1.5, 5, 0}, {-3, 2.25, 21}}}));
  EXPECT_EQ(large.positions[28], add(frame.positions[3], {4, 1.5, 14}));
  EXPECT_EQ(large.types[28], 2);
  EXPECT_EQ(large.aparam.at(2 * 28 + 1), frame.aparam[2 * 3 + 1]);
  EXPECT_EQ(large.fparam, frame.fparam);
  EXPECT_TRUE(large.labels == Labels{});
}

TEST(Replicate, RefusesOpenAxesAndImpossibleCounts) {
  Frame slab = sample_frame(0);
  slab.cell.periodic[1] = false;
  EXPECT_THAT(error_of([&] { replicate(slab, {1, 2, 1}); }), testing::HasSubstr("along b"));
  EXPECT_THAT(error_of([&] { replicate(slab, {0, 1, 1}); }), testing::HasSubstr("gives 0 atoms"));
  EXPECT_THAT(error_of([&] {
                replicate(slab, {1ULL << 32, 1, 1ULL << 32});
              }),
              testing::HasSubstr("expected 1 to"));
}

}  // namespace
}  // namespace dpsinter::test
