#include "core/file.h"
#include "formats/dpmodel/document.h"
#include "formats/dpmodel/files.h"
#include "formats/dpmodel/write_document.h"
#include "formats/model_file.h"
#include "formats/torch/pickle.h"
#include "formats/torch/read_torch.h"
#include "support/files.h"

namespace dpsinter::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string pickle_error(const std::string& bytes) {
  return error_of([&] { torch::read_pickle(bytes); });
}

TEST(Pickle, ReadsDataThatIsSharedAndFilledInLater) {
  // pickle.dumps((x := [], x, {1: -2}), 2), with 0.5 appended to x after it is shared.
  const std::string bytes =
      "\x80\x02(]q\x00h\x00G\x3f\xe0\0\0\0\0\0\0\x61}K\x01J\xfe\xff\xff\xffst."s;
  EXPECT_EQ(torch::read_pickle(bytes).dump(), R"([[0.5],[0.5],{"1":-2}])");
}

TEST(Pickle, RefusesWhatItDoesNotKnow) {
  EXPECT_THAT(pickle_error("cos\ngetcwd\n)R."),
              HasSubstr("names \"os.getcwd\", which is not a known"));
  EXPECT_THAT(pickle_error("(ios\ngetcwd\n."), HasSubstr("the opcode 0x69"));
  for (const char* bytes : {"", "]", ".", "]a.", "h\x05.", "X\xff\xff\xff\x7f.", "N)R.", "}(Nu."}) {
    EXPECT_THAT(pickle_error(bytes), HasSubstr("cut short or corrupt")) << bytes;
  }
}

TEST(Pickle, RefusesCyclesAndSmallFilesThatStandForVastOnes) {
  EXPECT_THAT(pickle_error("]q\x01h\x01\x61."), HasSubstr("nested past the limit"));
  std::string doubling = "X\0\0\x01\0"s + std::string(1 << 16, 'x');
  for (int level = 0; level < 40; ++level) doubling += "q\x01h\x01\x86";
  EXPECT_THAT(pickle_error(doubling + "."), HasSubstr("stands for over"));
}

TEST(Pickle, KeysInsideKeysDoNotGrow) {
  std::string nested = std::string(50, '}') + "N";
  for (int level = 0; level < 50; ++level) nested += "Ns";
  EXPECT_LT(torch::read_pickle(nested + ".").dump().size(), 100);
}

TEST(TorchFile, DamageIsNoticed) {
  const std::string whole = read_file(fixture("torch/plain/model.pt"), 1 << 20);
  EXPECT_THAT(error_of([&] { read_torch(whole.substr(0, whole.size() / 2)); }),
              HasSubstr("cut short or corrupt"));
  const Model model = read_torch(whole);
  std::string changed = whole;
  changed[changed.find(encode(DType::float64, model.head().bias.values))] ^= 1;
  EXPECT_THAT(error_of([&] { read_torch(changed); }), HasSubstr("is corrupt: CRC error"));
}

TEST(YamlFile, RefusesByNameWhatWouldChangeTheNumbers) {
  const std::string whole = read_file(fixture("torch/params/model.yaml"), 1 << 20);
  const auto with = [&](const std::string& from, const std::string& to) {
    std::string text = whole;
    text.replace(text.find(from), from.size(), to);
    return error_of([&] { read_yaml_model(text); });
  };
  EXPECT_THAT(with("type: se_e2_a", "type: dpa2"),
              HasSubstr("descriptor \"dpa2\" is not supported"));
  EXPECT_THAT(with("type: ener", "type: population"),
              HasSubstr("model type \"population\" is not supported"));
  EXPECT_THAT(with("type: standard", "type: zbl"), HasSubstr("models"));
  EXPECT_THAT(with("model_def_script:\n", "model_def_script:\n  use_srtab: t\n"),
              HasSubstr("use_srtab"));
  EXPECT_THAT(with("use_exp_switch: false", "use_exp_switch: true"), HasSubstr("use_exp_switch"));
  EXPECT_EQ(with("tot_ener_zero: false", "tot_ener_zero: False"), "(no error)");
  EXPECT_THAT(with("tot_ener_zero: false", "tot_ener_zero: true"), HasSubstr("tot_ener_zero"));
  EXPECT_THAT(with("'@version': 4", "'@version': 5"),
              HasSubstr("fitting net has DeePMD-kit's format version 5"));
  EXPECT_THAT(with("default_fparam: null", "default_fparam: [1.0]"),
              HasSubstr("default_fparam has 1 values, but numb_fparam is 2"));
  EXPECT_THAT(with("axis_neuron: 2", "axis: 2"), HasSubstr("axis_neuron"));
  EXPECT_THAT(with("axis_neuron: 2", "axis_neuron: [2"), HasSubstr("not valid YAML"));
}

TEST(DpFile, AGraphThatDeepmdKitChangedInConvertingItIsRefused) {
  const auto error_as_graph = [](const std::string& name) {
    std::vector<Array> arrays;
    const Model model = load_model(fixture("torch/" + name + "/model.pt"));
    formats::Json tree = dpmodel::write_document(model, [&](const Array& array) {
      arrays.push_back(array);
      return formats::Json(arrays.size() - 1);
    });
    tree["backend"] = "TensorFlow";
    const auto array = [&](const formats::Json& index) { return arrays.at(index); };
    return error_of([&] { dpmodel::read_document({formats::parse_json(tree.dump()), array}); });
  };
  EXPECT_EQ(error_as_graph("plain"), "(no error)");
  EXPECT_THAT(error_as_graph("protected"), HasSubstr("adds skip connections"));
  EXPECT_THAT(error_as_graph("atten-v2"), HasSubstr("changes the switch"));
}

TEST(YamlFile, RefusesDeepNestingAndAliasesThatMultiply) {
  const auto error = [](const std::string& text) {
    return error_of([&] { read_yaml_model(text); });
  };
  EXPECT_THAT(error(std::string(100, '[') + std::string(100, ']')),
              HasSubstr("nested past the limit"));
  std::string text = "a0: &a0 " + std::string(1 << 16, 'x') + "\n";
  for (int i = 1; i < 20; ++i) text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(error(text), HasSubstr("its aliases stand for more than"));
}

TEST(DpFile, ADataSetIsNoModel) {
  EXPECT_THAT(error_of([] { load_model(fixture("systems/dpdata.hdf5")); }),
              testing::EndsWith("dpdata.hdf5: this HDF5 file is not a .dp model"));
}

}  // namespace
}  // namespace dpsinter::test
