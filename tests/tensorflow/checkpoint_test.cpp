#include "formats/tensorflow/checkpoint.h"

#include "core/file.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "support/files.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

void expect_same_as_frozen(const fs::path& checkpoint, const fs::path& graph) {
  const Model found = load_model(find_model(checkpoint));
  const Model frozen = load_model(graph);
  EXPECT_TRUE(found.blocks == frozen.blocks && found.head().nets == frozen.head().nets)
      << checkpoint;
  EXPECT_EQ(found.head().subtracts_vacuum, frozen.head().subtracts_vacuum);
  EXPECT_EQ(found.head().inner_bias, frozen.head().inner_bias);
  EXPECT_EQ(found.type_map, frozen.type_map);
}

TEST(Checkpoint, IsItsFrozenGraphUnderAnyOfItsNames) {
  const TempFolder folder;
  fs::copy(fixture("models/atten-plain"), folder.path());
  write_file(folder / "checkpoint", "model_checkpoint_path: \"/elsewhere/model.ckpt\"\n");
  for (const char* name : {"model.ckpt", "model.ckpt.index", "model.ckpt.meta",
                           "model.ckpt.data-00000-of-00001", "checkpoint", ""})
    expect_same_as_frozen(folder / name, folder / "model.pb");
}

TEST(Checkpoint, APublishedOneIsItsFrozenGraph) {
  SKIP_WITHOUT_SHARED();
  const fs::path folder = shared_folder() / "corpus/published/ch4";
  expect_same_as_frozen(folder, folder / "model.pb");
}

TEST(Checkpoint, DamageToAnyOfItsFilesIsNamed) {
  const std::string prefix = fixture("models/atten-plain/model.ckpt");
  const std::string index = read_file(prefix + ".index", 1 << 20);
  const std::string meta = read_file(prefix + ".meta", 1 << 20);
  const std::string data = read_file(prefix + std::string(checkpoint_data_suffix), 1 << 20);
  const auto flipped = [](std::string bytes) {
    bytes[20] ^= 1;
    return bytes;
  };
  EXPECT_THAT(error_of([&] { read_checkpoint(flipped(index), meta, data); }),
              HasSubstr("index is corrupt"));
  EXPECT_THAT(error_of([&] { read_checkpoint(index.substr(0, 99), meta, data); }),
              HasSubstr("index is cut short"));
  EXPECT_THAT(error_of([&] { read_checkpoint(index, meta.substr(0, 9999), data); }),
              HasSubstr("its .meta file"));
  EXPECT_THAT(error_of([&] { read_checkpoint(index, meta, flipped(data)); }),
              HasSubstr("data file is corrupt"));
  EXPECT_THAT(error_of([&] { read_checkpoint(index, meta, data.substr(0, 99)); }),
              HasSubstr("data file is cut short"));

  const TempFolder folder;
  write_file(folder / "alone.index", index);
  EXPECT_THAT(error_of([&] { load_model(folder / "alone.index"); }), HasSubstr("alone.meta"));
}

}  // namespace
}  // namespace dpsinter::test
