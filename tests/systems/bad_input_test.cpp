// Bad input gives one Error, which names the file once, the line of a text, and the cause.
#include <cstdlib>
#include <limits>

#include "sample.h"
#include "systems/io/npy.h"
#include "systems/io/structure_file.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;

void expect_refusal(const std::string& name, const std::string& file, const std::string& cause) {
  const std::string message = error_of([&] { read_system(name); });
  EXPECT_TRUE(message.starts_with(file + ": ")) << message;
  EXPECT_EQ(message.find(file + ": ", 1), std::string::npos) << message;
  EXPECT_NE(message.find(cause), std::string::npos) << message << "\nlacks: " << cause;
}

void expect_text_refused(const std::string& text, const std::string& cause) {
  // No Python is to be asked about each of these files. tests/interfaces has the cases with ASE.
  ::setenv("PATH", "", 1);
  const TempFolder folder;
  const std::string path = (folder / "input").string();
  write_file(path, text);
  expect_refusal(path, path, cause);
}

TEST(BadInput, AFileThatEndsInsideItsLastNumberIsRefused) {
  const std::string start =
      "5\n\nH 0 0 1.25001\nH 0 0 2.50001\nH 0 0 13.75001\nH 0 0 5.00001\nH 0 0 ";
  for (const char* cut : {"6", "6.", "6.25", "6.2500"})
    expect_text_refused(start + cut, "cut short");
  const TempFolder folder;
  for (const char* whole : {"6.25001", "16.2500", "6.25\n"}) {
    write_file(folder / "whole.xyz", start + whole);
    EXPECT_EQ(read_system((folder / "whole.xyz").string()).frames[0].positions[4][2],
              std::stod(whole));
  }
}

struct Edit {
  const char* from;
  const char* to;
  const char* cause;
};

void expect_edits_refused(const std::string& sample, std::initializer_list<Edit> edits) {
  for (const Edit& edit : edits) {
    expect_text_refused(replaced(sample_bytes(sample), edit.from, edit.to), edit.cause);
  }
}

// Reads a copy of a sample folder in which `entry` holds `bytes`.
void expect_entry_refused(const std::string& sample, const std::string& entry,
                          const std::string& bytes, const std::string& cause) {
  const TempFolder folder;
  copy_sample(sample, folder.path());
  write_file(folder / entry, bytes);
  expect_refusal(folder.path().string(), (folder / entry).string(), cause);
}

std::string npy_of(const std::vector<std::size_t>& shape, double value) {
  const std::vector<double> values(element_count(shape, 1000), value);
  return npy_header(DType::float64, shape) + encode(DType::float64, values);
}

TEST(BadSystem, WrongKindsOfFile) {
  expect_text_refused("", "the file is empty");
  EXPECT_THAT(error_of([] { parser_for("{\"model\": 1}\n"); }),
              testing::HasSubstr("is not an extended XYZ"));
  expect_text_refused(sample_bytes("arrays/i1.npy"), "give the folder");
  EXPECT_THAT(error_of([] { parser_for("\x1f\x8b\x08"); }), testing::HasSubstr("gzip"));
  expect_text_refused("\xFF\xFE\x35", "UTF-16");
  expect_text_refused("ITEM: TIMESTEP\n0\n", "ends before the atoms");
  expect_refusal(sample_path("ase.xyz#/a"), sample_path("ase.xyz"), "is not an HDF5 file");

  const TempFolder folder;
  const std::string root = folder.path().string();
  expect_refusal(root + "/absent", root + "/absent", "cannot open");
  expect_refusal(root, root, "it has no type.raw");
  write_file(folder / "list", "\n# nothing\n");
  EXPECT_EQ(error_of([&] { read_system_list(root + "/list"); }),
            root + "/list: it lists no systems");
  EXPECT_EQ(error_of([&] { find_systems(root); }),
            root +
                ": there is no system in it: nothing holds a type.raw; name any other file of "
                "frames itself");
}

TEST(BadSystem, TextCutAtAnyLineOfItsAtomsOrBefore) {
  for (const char* name :
       {"slab.xyz", "plain.xyz", "cartesian.poscar", "vasp4.poscar", "full.lmp", "named.dump"}) {
    const std::string text = sample_bytes(name);
    for (auto end = text.find('\n'); end + 1 < text.size(); end = text.find('\n', end + 1)) {
      expect_text_refused(text.substr(0, end + 1), "");
    }
  }
}

TEST(BadSystem, NpyFiles) {
  const auto expect_npy = [](const std::string& key, const std::string& bytes, const char* cause) {
    expect_entry_refused("npy", "set.000/" + key + ".npy", bytes, cause);
  };
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const std::string good = npy_of({2, 15}, 1);
  expect_npy("coord", good.substr(0, 40), "cut short in its header");
  expect_npy("coord", good.substr(0, good.size() - 1), "cut short");
  expect_npy("coord", good + good, "too long");
  expect_npy("coord", "1 2 3 4 5 6 7", "not a NumPy file");
  expect_npy("coord", replaced(good, "<f8", "<c8"), "the type \"<c8\"");
  expect_npy("coord", replaced(good, "False", "Maybe"), "header is damaged");
  expect_npy("coord",
             npy_header(DType::float64, std::array<std::size_t, 2>{1ULL << 32, 1ULL << 32}),
             "past the limit");
  expect_npy("coord", npy_of({2, 12}, 1), "expected [frames, 15] for the 5 atoms");
  expect_npy("coord", npy_of({2, 3, 5}, 1), "expected [frames, 15]");
  expect_npy("coord", npy_of({2, 15}, nan), "frame 0: atom 0 has the coordinate nan");
  expect_npy("box", npy_of({2, 9}, 1), "frame 0: the cell is singular");
  expect_npy("force", npy_of({3, 15}, 1), "its shape is [3, 15], expected [2, 15]");
  expect_npy("box", npy_of({2, 9}, nan), "expected a finite number");
  expect_npy("fparam", npy_of({2}, HUGE_VAL), "a value is inf");
  expect_npy("fparam", npy_of({4, 1}, 1), "its shape is [4, 1]");
  expect_npy("aparam", npy_of({2, 7}, 1), "its shape is [2, 7]");
}

TEST(BadSystem, TypesAndRawFiles) {
  expect_entry_refused("npy", "type.raw", "0 1 1 3 0", "names only types 0 to 2");
  expect_entry_refused("npy", "type.raw", "0 1 0.5 2 0", "atom 2 has the type 0.5");
  expect_entry_refused("npy", "type.raw", "O\nH\n", "line 1: a value is \"O\"");
  expect_entry_refused("npy", "type.raw", "0 1\n1 1\n", "one row or one column");
  expect_entry_refused("npy", "type_map.raw", "\n", "no names");
  expect_entry_refused("mixed", "set.000/real_atom_types.npy", npy_of({3, 5}, -2), "the type -2");
  expect_entry_refused("raw", "energy.raw", "1\nn/a\n3\n", "line 2: a value is \"n/a\"");
  expect_entry_refused("raw", "box.raw", "1 2 3\n\n1 2\n", "line 3: there are 2 values");
}

TEST(BadSystem, TheFileThatDisagreesWithTheRestIsBlamed) {
  expect_entry_refused("raw", "coord.raw", "", "it has 0 frames, but the arrays beside it have 3");
  expect_entry_refused("raw", "box.raw", "", "expected [3, 9]");
  expect_entry_refused("npy", "set.000/coord.npy", npy_of({1, 15}, 1), "it has 1 frames");
  expect_entry_refused("npy", "type.raw", "0 1 1 2", "it lists 4 atoms, but set.000/coord.npy");
}

TEST(BadSystem, MissingFiles) {
  const TempFolder folder;
  const std::string root = folder.path().string();
  copy_sample("npy", root);
  fs::remove(folder / "set.001/force.npy");
  fs::create_symlink("gone", folder / "set.001/force.npy");
  expect_refusal(root, root + "/set.001/force.npy", "cannot open");
  fs::remove(folder / "set.000/box.npy");
  expect_refusal(root, root + "/set.000/box.npy", "nopbc");
  write_file(folder / "set.001/real_atom_types.npy", npy_of({1, 5}, 0));
  expect_refusal(root, root + "/set.000/real_atom_types.npy", "other sets have one");
}

TEST(BadSystem, Hdf5FilesInSilence) {
  testing::internal::CaptureStderr();
  const std::string file = sample_path("groups.hdf5");
  for (const auto& [group, cause] : {std::pair{"link", "a link to another file"},
                                     {"storage", "stored outside"},
                                     {"vast", "does not hold that many values"},
                                     {"partial", "does not hold that many values"},
                                     {"lzf", "filter 32000"}}) {
    const std::string name = file + "#/bad/" + group;
    expect_refusal(name, name + "/set.000/coord.npy", cause);
  }
  expect_refusal(file, file, "it holds 6 systems");
  expect_refusal(file + "#/no/where", file + "#/no/where", "no such group");
  expect_refusal(file + "#/good", file + "#/good", "no type.raw");
  expect_text_refused(sample_bytes("dpdata.hdf5").substr(0, 5000), "truncated");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(BadSystem, Xyz) {
  expect_edits_refused(
      "slab.xyz", {
                      {"3.50000000", "nan", "line 6: a coordinate is \"nan\""},
                      {"3.50000000", "3,5", "line 6: a coordinate is \"3,5\""},
                      {"3.50000000", "1e9", "line 6: the coordinate 1000000000 is past the limit"},
                      {"3.50000000", "", "line 6: there are 3 columns, expected 4"},
                      {"Na ", "11 ", "line 6: the species is \"11\""},
                      {"5\nLat", "4\nLat", "line 7: the number of atoms is"},
                      {"5\nLat", "99999999\nLat", "ends after 5 of the frame's 99999999 atoms"},
                      {"5\nLat", "100000001\nLat", "line 1: the number of atoms"},
                      {"-1.0 0.75 7.0", "3 0 0", "line 2: the cell is singular"},
                      {"-1.0 0.75 7.0", "", "line 2: Lattice has 6 values"},
                      {"7.0\"", "7.0", "line 2: properties= is not a key of its own"},
                      {"T F T\"", "T F T", "do not pair up"},
                      {"\"T F T\"", "T F T", "need quotation marks"},
                      {" pbc", "\u00a0pbc", "pbc= is not a key of its own"},
                      {"T F T", "T N T", "expected T or F"},
                      {"Lattice", "Cell", "there is no Lattice"},
                      {"pos:R:3", "pos:R:2", "pos has 2 columns"},
                      {"pbc=", "energy=1 Energy=2 pbc=", "energy is given twice"},
                      {"pbc=", "energy=low pbc=", "a value of energy is \"low\""},
                      {"pbc=", "virial=\"1 2 3 4 5 6\" pbc=", "virial has 6 values, expected 9"},
                  });
  expect_edits_refused("ase.xyz", {{"-0.87500000", "***", "line 3: a force is \"***\""}});
}

TEST(BadSystem, Poscar) {
  expect_edits_refused(
      "dpdata.poscar",
      {
          {"\n1.0\n", "\n0\n", "line 2: expected one scale"},
          {"\n1.0\n", "\n1 -1 1\n", "line 2: expected one scale"},
          {"7.0000000000000000e+00", "0", "line 5: the cell is singular"},
          {"2 2 1", "2 2 1 1", "3 names of species and 4 numbers"},
          {"2 2 1", "2 3", "3 names of species and 2 numbers"},
          {"2 2 1", "2 1 1", "line 13: there are more positions than the 4 atoms"},
          {"2 2 1", "2 2 99999999", "there are 100000003 atoms"},
          {"Cartesian\n", "", "line 8: found \"1.0000000000\", expected Direct or Cartesian"},
          {"3.5000000000", "NaN", "line 13: a coordinate is \"NaN\""},
      });
  expect_text_refused(sample_bytes("cartesian.poscar") + sample_bytes("cartesian.poscar"),
                      "a second structure follows");
}

TEST(BadSystem, LammpsData) {
  expect_edits_refused(
      "charge.lmp",
      {
          {"5 atoms", "4 atoms", "line 23: Atoms has more lines than the header counts"},
          {"5 atoms", "99999999 atoms", "Atoms ends after 5 of its 99999999 lines"},
          {"     4   2", "     1   2", "two atoms have the ID 1"},
          {"     4   2", "     4   4", "line 22: the atom type is \"4\""},
          {"5.25", "nan", "line 22: a coordinate is \"nan\""},
          {"5.25", "5.25 0 0 0", "line 22: there are 9 columns"},
          {" # Na", "", "type 2 has no element though others have"},
          {"5  ylo", "0  ylo", "line 7: yhi is not above ylo"},
          {"ylo yhi", "xlo xhi", "twice"},
          {"xy xz yz", "xy yz xz", "line 9: \"1.5 -1 0.75 xy yz xz\" is not a known header line"},
          {" 1.5                      -1", " 1,5 -1", "neither a header line nor the title"},
          {"zlo zhi\n", "zlo zhi\nTilts\n",
           "the tilt factors are damaged, or are outside the header"},
          {"Masses", "Masses\u00a0", "is not the title of a section"},
      });
  expect_edits_refused("lammps.lmp",
                       {
                           {"units = metal", "units = lj", "line 1: its units are \"lj\""},
                           {"\n2 1\n", "\n2 1 # He\n", "type 2 is named both H and He"},
                           {"1 -1 0\n", "1 -0.5 0\n", "an image flag is \"-0.5\""},
                           {"0.5 7.5 zlo zhi\n", "", "no \"zlo zhi\" line"},
                       });
}

}  // namespace
}  // namespace dpsinter::test
