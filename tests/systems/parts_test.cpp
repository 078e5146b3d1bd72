// Trajectories, and reading some of a system's frames.
#include <fmt/format.h>

#include "sample.h"
#include "systems/io/npy.h"
#include "systems/io/text_lines.h"
#include "systems/read_part.h"

namespace dpsinter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expect_parts(const std::string& name) {
  SCOPED_TRACE(name);
  const std::vector<Frame> all = read_system(name).frames;
  ASSERT_EQ(all.size(), 3);
  EXPECT_EQ(frames_in(name), 3);
  EXPECT_TRUE(read_first_frames(name, 1).frames == std::vector{all[0]});
  EXPECT_TRUE(read_first_frames(name, 7).frames == all);
  EXPECT_TRUE(read_chosen_frames(name, {1}).frames == std::vector{all[1]});
  EXPECT_TRUE(read_chosen_frames(name, {0, 2}).frames == (std::vector{all[0], all[2]}));
}

TEST(Parts, AreTheFramesOfTheWhole) {
  for (const char* name : {"npy", "raw", "mixed", "dpdata.hdf5", "ase.xyz", "ase.xdatcar"}) {
    expect_parts(sample_path(name));
  }
  const TempFolder folder;
  const std::string dump = sample_bytes("scaled.dump");
  write_file(folder / "dump",
             dump + replaced(dump, "0.35625", "0.4") + replaced(dump, "0.35625", "0.5"));
  expect_parts((folder / "dump").string());
}

TEST(Parts, OfAnArrayInFortranOrderAreInRowMajorOrder) {
  const std::array<ValueRange, 2> ranges = {{{1, 2}, {12, 3}}};
  for (const std::string name : {"f8-fortran", "i2-big"}) {
    EXPECT_THAT(open_npy(sample_path("arrays/" + name + ".npy")).read(ranges),
                ElementsAre(-11, -10, 0, 1, 2));
  }
}

TEST(Parts, LaterFramesAreNotRead) {
  const TempFolder folder;
  write_file(folder / "cut.xyz", sample_bytes("ase.xyz") + "5\n\nO 0 0");
  EXPECT_EQ(read_first_frames((folder / "cut.xyz").string(), 3).frames.size(), 3);
  copy_sample("npy", folder / "npy");
  write_file(folder / "npy/set.001/coord.npy", "damaged");
  EXPECT_EQ(read_first_frames((folder / "npy").string(), 2).frames.size(), 2);
  // A frame that goes on past its count is not taken for a whole one.
  write_file(folder / "long.xyz", "1\n\nH 0 0 0\nH 1 0 0\n");
  EXPECT_THAT(error_of([&] { read_first_frames((folder / "long.xyz").string(), 1); }),
              HasSubstr("line 4"));
}

// Shifting lines of three bytes puts every part of a line ending at the end of a block.
TEST(TextLines, AreTheSameAcrossBlocks) {
  const TempFolder folder;
  constexpr std::size_t count = 50'000;
  for (const std::size_t shift : {300'000, 300'001, 300'002}) {
    std::string text = std::string(shift, 'x') + '\r';
    for (std::size_t index = 0; index < count; ++index) text += fmt::format("{}\r\n", index % 10);
    write_file(folder / "text", text);
    const Stream stream = open_stream((folder / "text").string());
    TextLines lines(stream.get());
    EXPECT_EQ(lines.next().value_or("").size(), shift);
    for (std::size_t index = 0; index < count; ++index) {
      lines.forget();
      ASSERT_EQ(lines.next(), std::to_string(index % 10));
    }
    EXPECT_FALSE(lines.next());
    EXPECT_EQ(lines.line_number(), count + 1);
  }
}

TEST(Xdatcar, GivesEachFrameItsOwnCell) {
  const System system = read_system(sample_path("ase.xdatcar"));
  EXPECT_EQ(system.type_map, sample_names);
  ASSERT_EQ(system.frames.size(), 3);
  for (int index = 0; index < 3; ++index) {
    const Frame expected = sample_frame(index);
    const Frame& frame = system.frames[index];
    EXPECT_TRUE(frame.cell == expected.cell);
    ASSERT_EQ(frame.types, expected.types);
    for (std::size_t atom = 0; atom < frame.size(); ++atom) {
      EXPECT_LT(norm(add(frame.positions[atom], expected.positions[atom], -1)), 1e-6);
    }
  }
}

TEST(Xdatcar, KeepsAFixedCellAndMayHaveNoTitles) {
  const std::string head = "\n2\n1 0 0\n0 2 0\n0 0 3\nSi\n1\n";
  const std::string first = head + "Direct configuration=     1\n0 0 0\n";
  for (const std::string& between : {std::string("Direct configuration=     2\n"),
                                     std::string("\n"), head + "Direct configuration=     2\n"}) {
    const System system = read_text(first + between + "0.5 0.5 0.5\n\n");
    ASSERT_EQ(system.frames.size(), 2) << between;
    EXPECT_THAT(system.frames[1].positions, ElementsAre(Vec3{1, 2, 3}));
  }
  EXPECT_THAT(error_of([&] { read_text(first + "1 1 1\n"); }),
              HasSubstr("line 10: there are more"));
  EXPECT_THAT(error_of([&] { read_text(first + "Direct configuration= 2\n"); }),
              HasSubstr("ends after 0 of the frame's 1 atoms"));
}

}  // namespace
}  // namespace dpsinter::test
