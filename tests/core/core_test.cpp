#include <cmath>
#include <csignal>
#include <cstdlib>

#include "core/array.h"
#include "core/file.h"
#include "core/text.h"
#include "core/threads.h"
#include "support/files.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

std::ptrdiff_t count_files(const TempFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator());
}

TEST(Float16, EveryNumberSurvivesDecodingAndEncoding) {
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    const std::string bytes = {static_cast<char>(bits), static_cast<char>(bits >> 8)};
    const std::vector<double> value = decode(DType::float16, bytes);
    if (std::isnan(value[0])) continue;
    ASSERT_EQ(encode(DType::float16, value), bytes) << bits;
  }
}

TEST(Float16, RoundsToTheNearestWithTiesToEven) {
  EXPECT_EQ(from_float16_bits(0x3555), 0.333251953125);
  EXPECT_EQ(round_to(DType::float16, 2049), 2048);
  EXPECT_EQ(round_to(DType::float16, 2051), 2052);
  EXPECT_EQ(round_to(DType::float16, 5e-8), 0x1p-24);
  EXPECT_EQ(round_to(DType::float16, 65519), 65504);
  EXPECT_EQ(round_to(DType::float16, -65520), -INFINITY);
}

TEST(Array, AShapeCannotOverflowPastTheLimit) {
  const std::vector<std::size_t> shape = {1ULL << 32, 1ULL << 32};
  EXPECT_THAT(error_of([&] { element_count(shape, 1ULL << 40); }), HasSubstr("past the limit"));
}

TEST(Text, LinesReadTheSameHoweverTheyEnd) {
  LineReader reader("\xEF\xBB\xBFone \r\n\ttwo\rthree\n\nfour");
  std::vector<std::string_view> lines;
  while (const auto line = reader.next()) lines.push_back(*line);
  EXPECT_THAT(lines, ElementsAre("one", "two", "three", "", "four"));
}

TEST(Text, ANumberIsAWholeWord) {
  EXPECT_EQ(to_double("+1.5D+02"), 150);
  EXPECT_EQ(to_double("1,5"), std::nullopt);
  EXPECT_EQ(to_double("+-1"), std::nullopt);
  EXPECT_EQ(to_integer("3.0"), std::nullopt);
}

TEST(AtomicFile, AnUnfinishedFileLeavesTheOldOneAndNothingElse) {
  const TempFolder folder;
  write_file(folder / "model", "old");
  AtomicFile(folder / "model").write("new");
  EXPECT_EQ(read_file(folder / "model", 10), "old");
  EXPECT_EQ(count_files(folder), 1);
}

TEST(AtomicFile, AKillDuringASaveLeavesTheLastGoodFile) {
  const TempFolder folder;
  write_file(folder / "model", "old");
  const auto die_while_saving = [&] {
    AtomicFile file(folder / "model");
    file.write(std::string(1 << 20, 'x'));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_saving(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(folder / "model", 10), "old");
}

TEST(AtomicFile, WritesThroughALinkAndKeepsPermissions) {
  const TempFolder folder;
  write_file(folder / "target", "old");
  fs::permissions(folder / "target", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("target", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "target", 10), "new");
  EXPECT_EQ(fs::status(folder / "target").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST(File, ErrorsNameTheFileAndTheCause) {
  const TempFolder folder;
  write_file(folder / "big", "12345");
  EXPECT_THAT(error_of([&] { read_file(folder / "big", 4); }),
              HasSubstr("big: its 5 bytes are past"));
  EXPECT_THAT(error_of([&] { read_file(folder / "gone", 4); }),
              HasSubstr("gone: cannot open: No such"));
  EXPECT_THAT(error_of([&] { write_file(folder / "no/out", ""); }),
              HasSubstr("no/out: cannot write: No such"));
}

TEST(Threads, TheFirstFailureComesOut) {
  const auto work = [](std::size_t index) {
    if (index >= 3) fail("item {}", index);
  };
  EXPECT_EQ(error_of([&] { parallel_for(8, 4, work); }), "item 3");
}

TEST(Threads, VariablesAreReadInDeePMDKitsOrder) {
  ::unsetenv("OMP_NUM_THREADS");
  ::setenv("DP_INTRA_OP_PARALLELISM_THREADS", "0", 1);
  ::setenv("TF_INTRA_OP_PARALLELISM_THREADS", "7", 1);
  EXPECT_EQ(default_thread_count(), 7);
  ::setenv("DP_INTRA_OP_PARALLELISM_THREADS", "5", 1);
  EXPECT_EQ(default_thread_count(), 5);
  ::setenv("OMP_NUM_THREADS", "3,2", 1);
  EXPECT_EQ(default_thread_count(), 3);
  ::setenv("OMP_NUM_THREADS", "many", 1);
  EXPECT_THAT(error_of([] { default_thread_count(); }), HasSubstr("OMP_NUM_THREADS is \"many\""));
}

}  // namespace
}  // namespace dpsinter::test
