#include "formats/dps/dps.h"

#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <random>

#include "core/file.h"
#include "formats/dps/safetensors.h"
#include "formats/model_file.h"
#include "model/validate.h"
#include "support/files.h"
#include "support/models.h"
#include "systems/read_system.h"
#include "tables/pair_table.h"

namespace dpsinter::test {
namespace {

using testing::HasSubstr;

Model varied_model() {
  Model model = random_model({.embedding = {2, 4},
                              .fitting = {3, 3},
                              .activation = {Activation::Kind::silut, 3, 1.1, 2.9},
                              .fparam = 1,
                              .aparam = 2,
                              .subtract_vacuum = true,
                              .second_rcut = 3});
  Block& block = model.blocks[0];
  block.pairs[1].embedding.reset();
  block.pairs[2].table =
      make_table(model, function_of(block, 1, 0).value(), {DType::float32, 1, 4});
  block.embeddings[0] = Spline{Array::of({-1, 0, 2}), {{2, 2, 4}, std::vector<double>(16, 0.25)}};
  model.head().nets[0].layers[0].weight.cast(DType::float16);
  model.min_neighbor_distance = 0.1 + 0.2;
  model.training_script = R"({"model": "\"[quoted]\" Å"})";
  model.history = {{"cast", R"({"precision":"float32"})"}};
  model.caveats = {"a caveat"};
  model.fparam.defaults = {0.1};
  return model;
}

// The refusal of a file that was changed and then given a matching checksum.
std::string refusal(const std::function<void(dps::Safetensors&)>& change) {
  const std::string bytes = write_dps(varied_model());
  dps::Safetensors file = dps::parse_safetensors(bytes);
  change(file);
  file.metadata["checksum"] = dps::checksum(file);
  return error_of([&] { read_dps(dps::serialize(file)); });
}

std::string refusal_of_field(const std::string& pointer, const nlohmann::json& value) {
  return refusal([&](dps::Safetensors& file) {
    auto json = nlohmann::json::parse(file.metadata["model"]);
    json[nlohmann::json::json_pointer(pointer)] = value;
    file.metadata["model"] = json.dump();
  });
}

std::string with_header(const std::string& header, std::size_t data_bytes = 0) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header +
         std::string(data_bytes, '\0');
}

TEST(Dps, AModelComesBackWhole) {
  EXPECT_TRUE(read_dps(write_dps(varied_model())) == varied_model());
  for (const ModelSpec& spec : every_family())
    EXPECT_TRUE(read_dps(write_dps(random_model(spec))) == random_model(spec));
}

Model guarded_model() {
  const Model plain = random_model({.embedding = {2, 4}, .fitting = {3}, .fparam = 1});
  Model model = with_random_guard(plain, random_frame(plain, 12));
  model.guard.value().regions[1] = {};
  return model;
}

TEST(Dps, AGuardComesBackWholeInVersion2) {
  const std::string bytes = write_dps(guarded_model());
  EXPECT_EQ(dps::parse_safetensors(bytes).metadata.at("version"), "2");
  EXPECT_TRUE(read_dps(bytes) == guarded_model());
}

TEST(Dps, AGuardThatDoesNotFitIsRefused) {
  const auto refusal_of = [](const std::function<void(dps::Safetensors&)>& change) {
    const std::string bytes = write_dps(guarded_model());
    dps::Safetensors file = dps::parse_safetensors(bytes);
    change(file);
    file.metadata["checksum"] = dps::checksum(file);
    return error_of([&] { read_dps(dps::serialize(file)); });
  };
  const auto without = [&](const char* name) {
    return refusal_of([&](auto& file) { file.tensors.erase(name); });
  };
  EXPECT_THAT(without("guard.0.axes"), HasSubstr("its guard: it needs a region"));
  EXPECT_THAT(without("guard.0.centre"), HasSubstr("its guard: type 0: the number of directions"));
  EXPECT_THAT(without("guard.0.low"), HasSubstr("a range for each of 1 parameters"));
  EXPECT_THAT(without("guard.closest"), HasSubstr("the array of distances"));
  EXPECT_THAT(without("original.fitting.0.layer.0.bias"), HasSubstr("its original"));
  EXPECT_THAT(refusal_of([](auto& file) { file.metadata.erase("original"); }),
              HasSubstr("corrupt"));
  EXPECT_THAT(refusal_of([](auto& file) { file.metadata["version"] = "1"; }), HasSubstr("corrupt"));
  EXPECT_THAT(refusal_of([](auto& file) {
                auto json = nlohmann::json::parse(file.metadata["original"]);
                json["descriptors"][0]["sel"][0] = 41;
                file.metadata["original"] = json.dump();
              }),
              HasSubstr("not those of the reduced model"));
}

TEST(Dps, AFileOfVersion2StillGivesItsNumbersAndItsBytes) {
  const auto folder = fixture("dps/version-2/guarded");
  const std::string bytes = read_file(folder / "model.dps", model_limits::file_bytes);
  const auto model = share(read_dps(bytes));
  EXPECT_TRUE(write_dps(*model) == bytes);
  System system = read_system(folder / "reference.xyz");
  match_types(system, model->type_map, model->ntypes);
  const Frame& frame = system.frames.at(0);
  const Result result = make_evaluator(model, {.precision = DType::float64})->compute(frame);
  EXPECT_LT(largest_difference(result.forces, frame.labels.forces), 1e-7);
  EXPECT_NEAR(result.energy, frame.labels.energy.value(), 1e-7);
}

TEST(Dps, AnExcludedTypeIsStoredAsAScaleOfZero) {
  Model model = random_model({});
  Head& head = model.head();
  head.scale.values = {1, 0.5};
  head.excluded = {true, false};
  const std::string bytes = write_dps(model);
  const dps::Safetensors file = dps::parse_safetensors(bytes);
  const dps::Tensor& scale = file.tensors.at("energy.out_scale");
  EXPECT_THAT(scale.shape, testing::ElementsAre(2));
  EXPECT_THAT(decode(scale.dtype, scale.bytes), testing::ElementsAre(0, 0.5));
  EXPECT_TRUE(read_dps(bytes) == model);
}

TEST(Dps, ASharedNetIsStoredOnce) {
  Model model = random_model({.sel = {4, 4, 4}});
  Head& head = model.head();
  head.set_nets({head.nets[0]});
  head.subtracts_vacuum[2] = true;
  const std::string bytes = write_dps(model);
  EXPECT_FALSE(dps::parse_safetensors(bytes).tensors.contains("fitting.1.layer.0.weight"));
  EXPECT_TRUE(read_dps(bytes) == model);
}

TEST(Dps, AHeadThatTheFormatCannotHoldIsRefused) {
  const auto refusal_of_model = [](const std::function<void(Model&)>& change) {
    Model model = random_model({});
    change(model);
    return error_of([&] { write_dps(model); });
  };
  EXPECT_THAT(refusal_of_model([](Model& model) { model.heads.clear(); }), HasSubstr("0 heads"));
  EXPECT_THAT(refusal_of_model([](Model& model) { model.head().width = 3; }),
              HasSubstr("of width 3 is not that of an energy"));
  EXPECT_THAT(refusal_of_model([](Model& model) { model.head().net_index[1] = 0; }),
              HasSubstr("type 1 uses fitting net 0"));
  EXPECT_THAT(refusal_of_model([](Model& model) { model.head().excluded.pop_back(); }),
              HasSubstr("does not match the model's 2 types"));
  EXPECT_THAT(refusal([](auto& file) { file.tensors.erase("energy.out_scale"); }),
              HasSubstr("the output scale"));
}

TEST(Dps, FilesOfVersion1AreWrittenAgainByteForByte) {
  std::size_t files = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(fixture("dps/version-1"))) {
    if (entry.path().extension() != ".dps") continue;
    const std::string bytes = read_file(entry.path(), model_limits::file_bytes);
    TrainingRecord record;
    const Model model = read_dps(bytes, &record);
    EXPECT_TRUE(write_dps(model, record.state.empty() ? nullptr : &record) == bytes)
        << entry.path();
    ++files;
  }
  EXPECT_GE(files, 12U);
}

TEST(Dps, FilesOfVersion1StillGiveTheirNumbers) {
  for (const DType dtype : {DType::float64, DType::float32, DType::float16}) {
    const auto folder = fixture("dps/version-1") / name_of(dtype);
    const auto model = share(load_model(folder / "model.dps"));
    EXPECT_EQ(model->precision(), dtype);
    // DeePMD-kit computed each reference in the model's own type.
    const double tolerance = dtype == DType::float64 ? 1e-6 : dtype == DType::float32 ? 2e-5 : 3e-3;
    const Frame frame = read_system(folder / "reference/small-cell").frames.at(0);
    const Result result = make_evaluator(model)->compute(frame);
    EXPECT_LT(largest_difference(result.forces, frame.labels.forces), tolerance);
    EXPECT_LT(largest_difference(result.atomic_energy, frame.labels.atomic_energy), tolerance);
  }
}

TEST(Dps, EveryFamilyInVersion1StillGivesItsNumbers) {
  for (const char* name : {"atten-hybrid", "short-range", "hybrid", "typed", "atten-v2"}) {
    SCOPED_TRACE(name);
    const auto folder = fixture("dps/version-1") / name;
    const Frame frame = read_system(folder / "reference/small-cell").frames.at(0);
    const Result result = make_evaluator(share(load_model(folder / "model.dps")))->compute(frame);
    EXPECT_LT(largest_difference(result.forces, frame.labels.forces), 1e-6);
    EXPECT_LT(largest_difference(result.atomic_energy, frame.labels.atomic_energy), 1e-6);
  }
}

TEST(Dps, ReducedModelsInVersion1StillGiveTheirNumbers) {
  const Frame frame =
      read_system(fixture("dps/version-1/float64/reference/small-cell")).frames.at(0);
  for (const std::string name : {"int8", "bfloat16"}) {
    const auto folder = fixture("dps/version-1/reduced");
    const auto model = share(load_model(folder / (name + ".dps")));
    EXPECT_EQ(name_of(model->head().net_of(0).layers[0].weight.dtype), name);
    std::ifstream file(folder / (name + ".forces"));
    const std::vector<double> forces(std::istream_iterator<double>(file), {});
    ASSERT_EQ(forces.size(), 3 * frame.size());
    const Result result = make_evaluator(model, {.engine = Engine::reference})->compute(frame);
    EXPECT_LT(largest_difference(result.forces, forces), 1e-9);
  }
}

TEST(Dps, EveryTruncationIsRefused) {
  const std::string bytes = write_dps(varied_model());
  for (std::size_t size = 0; size < bytes.size(); size += 97) {
    ASSERT_THAT(error_of([&] { read_dps(bytes.substr(0, size)); }), HasSubstr("truncated")) << size;
  }
  EXPECT_THAT(error_of([&] { read_dps(bytes + "x"); }), HasSubstr("extra bytes"));
}

TEST(Dps, NoFlippedBitChangesTheModelUnnoticed) {
  const Model model = varied_model();
  const std::string bytes = write_dps(model);
  std::mt19937 random(1);
  for (int trial = 0; trial < 400; ++trial) {
    std::string corrupt = bytes;
    const std::size_t at = random() % bytes.size();
    corrupt[at] = static_cast<char>(corrupt[at] ^ (1 << random() % 8));
    bool same = false;
    const bool refused = error_of([&] { same = read_dps(corrupt) == model; }) != "(no error)";
    ASSERT_TRUE(refused || same) << at;
  }
}

TEST(Dps, ANewerOrForeignFileIsRefusedByName) {
  EXPECT_THAT(refusal([](auto& file) { file.metadata["version"] = "3"; }),
              HasSubstr("version 3 needs a newer dpsinter"));
  EXPECT_THAT(refusal([](auto& file) { file.metadata["format"] = "pt"; }),
              HasSubstr("not a dpsinter model"));
  EXPECT_THAT(refusal_of_field("/descriptors/0/type", "dpa2"),
              HasSubstr("descriptor \"dpa2\" is not supported"));
  EXPECT_THAT(refusal([](auto& file) { file.tensors["spin"] = file.tensors["fparam.mean"]; }),
              HasSubstr("\"spin\" has no place"));
}

TEST(Dps, AFieldFromALaterReleaseIsNeverIgnored) {
  for (const char* place :
       {"", "/descriptors/1", "/descriptors/0/pairs/3", "/fittings/1/layers/0"}) {
    EXPECT_EQ(refusal_of_field(std::string(place) + "/novel", 0.5),
              "the field \"novel\" needs a newer dpsinter");
  }
}

TEST(Dps, AModelThatContradictsItselfIsRefused) {
  EXPECT_THAT(refusal_of_field("/descriptors/0/pairs/2/mean", 0.07),
              HasSubstr("table of types 1 and 0 does not match"));
  EXPECT_THAT(refusal([](auto& file) { file.tensors.erase("fitting.1.layer.0.bias"); }),
              HasSubstr("fitting net of type 1: layer 0: the bias has shape [], expected [3]"));
  EXPECT_THAT(refusal_of_field("/descriptors/0/pairs/0/embedding", 9), HasSubstr("no embedding 9"));
  EXPECT_THAT(refusal_of_field("/descriptors/0/axis_neuron", 5), HasSubstr("axis_neuron is 5"));
  EXPECT_THAT(refusal_of_field("/descriptors/0/sel/0", -1), HasSubstr("where a count belongs"));
  EXPECT_THAT(refusal_of_field("/descriptors/0/rcut", 1e9), HasSubstr("past the limit"));
}

TEST(Dps, SizesAndNestingAreCheckedFirst) {
  const auto read = [](const std::string& bytes) { return error_of([&] { read_dps(bytes); }); };
  EXPECT_THAT(read(std::string("\0\0\0\xff\0\0\0\0{}", 10)), HasSubstr("past the limit"));
  EXPECT_THAT(read(with_header("{\"a\":" + std::string(100000, '['))),
              HasSubstr("nested past the limit"));
  EXPECT_THAT(read(with_header(
                  R"({"a":{"dtype":"F64","shape":[4294967296,4294967296],"data_offsets":[0,0]}})")),
              HasSubstr("past the limit"));
  const std::string tensor = R"({"dtype":"F64","shape":[1],"data_offsets":[0,8]})";
  EXPECT_THAT(read(with_header("{\"a\":" + tensor + ",\"b\":" + tensor + "}", 8)),
              HasSubstr("overlap"));
}

TEST(ModelFile, FormatsAreRecognisedByContent) {
  const TempFolder folder;
  std::filesystem::copy(fixture("dps/version-1/float32/model.dps"), folder / "a.pb");
  std::filesystem::copy(fixture("models/plain/model.pb"), folder / "b.dps");
  EXPECT_EQ(open_model(folder / "a.pb").format, "dps");
  EXPECT_EQ(open_model(folder / "b.dps").format, "tensorflow");
  const auto refusal_of = [&](const std::string& bytes) {
    write_file(folder / "c.pb", bytes);
    return error_of([&] { load_model(folder / "c.pb"); });
  };
  EXPECT_THAT(refusal_of(""), HasSubstr("c.pb: the file is empty"));
  EXPECT_THAT(refusal_of("PK\x03\x04...."), HasSubstr("c.pb: the zip archive is cut short"));
  EXPECT_THAT(refusal_of("version https://git-lfs.github.com/spec/v1\n"),
              HasSubstr("Git LFS pointer"));
  EXPECT_THAT(refusal_of("<!DOCTYPE html>"), HasSubstr("c.pb: this is not a model file"));
}

}  // namespace
}  // namespace dpsinter::test
