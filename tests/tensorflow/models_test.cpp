// Graphs that are read, against DeePMD-kit's own predictions, and kinds of model that are not.
#include <algorithm>
#include <cmath>

#include "core/file.h"
#include "engine/engines.h"
#include "formats/tensorflow/read_graph.h"
#include "model/validate.h"
#include "support/files.h"
#include "systems/read_system.h"
#include "tensorflow/text_graph.h"

namespace dpsinter::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;
using Kind = Activation::Kind;

Model read_model(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, model_limits::file_bytes);
  EXPECT_TRUE(looks_like_graph(bytes)) << path;
  return read_graph(bytes);
}

Model fixture_model(const std::string& name) {
  return read_model(fixture("models/" + name + (name == "text" ? "/model.pbtxt" : "/model.pb")));
}

const Block& block_of(const Model& model) { return model.blocks.at(0); }

const Network& embedding_of(const Model& model) {
  return std::get<Network>(block_of(model).embeddings.at(0));
}

struct Reference {
  std::string name;
  double tolerance = 1e-9;
};

class FixtureGraph : public testing::TestWithParam<Reference> {};

TEST_P(FixtureGraph, GivesTheNumbersOfDeepmdKit) {
  const auto& [name, tolerance] = GetParam();
  const auto model = std::make_shared<const Model>(fixture_model(name));
  const auto evaluator = make_evaluator(model, {.engine = Engine::reference});
  evaluator->silence_overflow_warning();
  const std::vector<std::string> cases = find_systems(fixture("models/" + name + "/reference"));
  ASSERT_EQ(cases.size(), 2);
  for (const std::string& path : cases) {
    SCOPED_TRACE(path);
    System system = read_system(path);
    match_types(system, model->type_map, model->ntypes);
    const Frame& frame = system.frames.at(0);
    const Result result = evaluator->compute(frame, {.atomic_virial = true});
    const Labels& expected = frame.labels;
    const double total_tolerance = tolerance * frame.size();
    EXPECT_NEAR(result.energy, expected.energy.value_or(NAN), total_tolerance);
    EXPECT_THAT(result.virial, Pointwise(DoubleNear(total_tolerance), expected.virial));
    EXPECT_THAT(result.forces, Pointwise(DoubleNear(tolerance), expected.forces));
    EXPECT_THAT(result.atomic_energy, Pointwise(DoubleNear(tolerance), expected.atomic_energy));
    EXPECT_THAT(result.atomic_virial, Pointwise(DoubleNear(tolerance), expected.atomic_virial));
  }
}

// DeePMD-kit computes the float32 and float16 references in those types.
INSTANTIATE_TEST_SUITE_P(
    All, FixtureGraph,
    testing::ValuesIn(std::vector<Reference>{
        {"plain"},    {"params"},           {"relu"},          {"gelu"},          {"gelu-tf"},
        {"silu"},     {"linear"},           {"float32", 1e-5}, {"float16", 2e-2}, {"tabulated"},
        {"excluded"}, {"tabulated-uneven"}, {"unselected"},    {"enlarged"},      {"shifted"},
        {"text"},     {"version-0.12"},     {"version-1.2"},   {"version-1.3"},   {"version-2.0"}}),
    [](const auto& test) {
      std::string name = test.param.name;
      std::replace_if(
          name.begin(), name.end(), [](char c) { return c == '-' || c == '.'; }, '_');
      return name;
    });

TEST(ReadGraph, GivesTheArchitectureAndTheHints) {
  const Model model = fixture_model("plain");
  const Block& block = block_of(model);
  EXPECT_THAT(model.type_map, ElementsAre("Cu", "Ag"));
  EXPECT_THAT(block.sel, ElementsAre(30, 24));
  EXPECT_EQ(block.normalization, 54);
  EXPECT_EQ(block.rcut, 4.6F);
  EXPECT_EQ(block.switch_width, 4.6F - 0.7F);
  EXPECT_EQ(block.channels, 8);
  EXPECT_EQ(std::get<SeA>(block.family).axis_neuron, 3);
  EXPECT_EQ(block.embeddings.size(), 4);
  const std::vector<Layer>& layers = model.head().nets.at(1).layers;
  ASSERT_EQ(layers.size(), 4);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    EXPECT_EQ(layers[index].residual, index == 1);
    EXPECT_EQ(layers[index].timestep.empty(), index != 1);
  }
  EXPECT_THAT(model.training_script, HasSubstr("se_e2_a"));
  EXPECT_NEAR(model.min_neighbor_distance.value_or(0), 2.2, 0.4);
  EXPECT_THAT(model.caveats, IsEmpty());
}

TEST(ReadGraph, NamesEveryActivation) {
  const std::vector<std::tuple<std::string, Kind, Kind>> expected = {
      {"plain", Kind::tanh, Kind::tanh},       {"relu", Kind::relu, Kind::relu6},
      {"gelu", Kind::gelu, Kind::softplus},    {"gelu-tf", Kind::gelu_tf, Kind::sigmoid},
      {"silu", Kind::silu, Kind::silut},       {"linear", Kind::linear, Kind::linear},
      {"version-1.2", Kind::gelu, Kind::gelu},
  };
  for (const auto& [name, embedding, fitting] : expected) {
    const Model model = fixture_model(name);
    EXPECT_EQ(embedding_of(model).layers[0].activation.kind, embedding) << name;
    EXPECT_EQ(model.head().nets[0].layers[0].activation.kind, fitting) << name;
  }
}

TEST(ReadGraph, KeepsThePrecisionOfWeightsButNotOfBiases) {
  EXPECT_EQ(fixture_model("plain").precision(), DType::float64);
  EXPECT_EQ(fixture_model("float32").precision(), DType::float32);
  const Model half = fixture_model("float16");
  EXPECT_EQ(half.precision(), DType::float16);
  EXPECT_EQ(half.head().inner_bias.dtype, DType::float64);

  // It was transferred from the float32 model.
  Array weight = fixture_model("float32").head().nets[0].layers[0].weight;
  weight.cast(DType::float16);
  EXPECT_EQ(half.head().nets[0].layers[0].weight, weight);
}

TEST(ReadGraph, StoresOneSidedEmbeddingsOnceAndExcludedPairsNotAtAll) {
  const Model model = fixture_model("tabulated");
  const Block& block = block_of(model);
  ASSERT_EQ(block.embeddings.size(), 2);
  EXPECT_TRUE(std::holds_alternative<Spline>(block.embeddings[0]));
  EXPECT_EQ(block.pair(0, 0).embedding, 0);
  EXPECT_EQ(block.pair(1, 0).embedding, 0);
  EXPECT_EQ(block.pair(0, 1).embedding, 1);
  EXPECT_EQ(block.pair(1, 1).embedding, std::nullopt);
}

TEST(ReadGraph, KeepsTheEnergyBiasesApart) {
  const Model shifted = fixture_model("shifted");
  EXPECT_THAT(shifted.head().scale.values, ElementsAre(0.5, 1.25));
  EXPECT_THAT(shifted.head().bias.values, ElementsAre(-100, 7));

  const Model params = fixture_model("params");
  EXPECT_TRUE(params.head().subtracts_vacuum[0]);
  EXPECT_FALSE(params.head().subtracts_vacuum[1]);
  EXPECT_EQ(params.head().inner_bias[0], -1.5);
  EXPECT_EQ(params.fparam.size(), 2);
  EXPECT_EQ(params.aparam.size(), 1);
}

TEST(ReadGraph, SaysWhenAnEnlargedSelChangesResults) {
  const Model model = fixture_model("enlarged");
  EXPECT_THAT(block_of(model).sel, ElementsAre(34, 20));
  EXPECT_EQ(block_of(model).normalization, 54);
  EXPECT_THAT(model.caveats, ElementsAre(HasSubstr("more than 30 neighbours")));
}

TEST(ReadGraph, SaysWhichVersionAGraphOf0xIsTakenFor) {
  const Model model = fixture_model("version-0.12");
  EXPECT_THAT(model.type_map, IsEmpty());
  EXPECT_THAT(model.caveats, ElementsAre(HasSubstr("is read as one of 0.12")));
}

TEST(ReadGraph, ReadsTheExampleModel) {
  const std::filesystem::path folder = fixture("../../examples/copper");
  const auto model = std::make_shared<const Model>(read_model(folder / "model.pb"));
  const Frame frame = read_system(folder / "data").frames.at(0);
  const Result result = make_evaluator(model, {.engine = Engine::reference})->compute(frame);
  EXPECT_THAT(result.forces, Pointwise(DoubleNear(0.1), frame.labels.forces));
}

TEST(ReadGraph, RefusesOtherModelsByName) {
  EXPECT_THAT(error_of([] { read_model(fixture("models/refused/loc_frame.pb")); }),
              testing::AllOf(HasSubstr("descriptor \"loc_frame\" is not supported"),
                             HasSubstr("distil it")));
  EXPECT_THAT(error_of([] { read_model(fixture("models/refused/se_a_ebd_v2.pb")); }),
              HasSubstr("descriptor \"se_a_ebd_v2\" is not supported"));
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

TEST(EditedGraph, ReadsTheSameHoweverItIsSaved) {
  const TextGraph clean;
  const std::string unknown_fields =
      "node { name: 'x' op: 'New' device: 'DT_FLOAT' future { a: [1, -inf] b: NAME }\n"
      "       attr { key: 'T' value { type: DT_FLOAT4_FUTURE } } }\n"
      "versions { producer: 9999 }\n";
  testing::internal::CaptureStderr();
  for (const std::string& text : {
           "\xEF\xBB\xBF" + replaced(clean.text(), "\n", " \t\r\n"),
           "\n# A node's \"comment\n" + replaced(clean.text(), "\n}\n", "\n}  # it's over\n"),
           replaced(clean.text(), "node {", "node: {"),
           unknown_fields + clean.text(),
       }) {
    EXPECT_TRUE(looks_like_graph(text));
    EXPECT_TRUE(read_graph(text) == clean.read());
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(EditedGraph, FollowsEdgesAndNotNames) {
  TextGraph graph;
  const Model model = graph.read();
  EXPECT_TRUE(read_graph(replaced(graph.text(), "layer_", "share_")) == model);

  // As after retraining a compressed model: the usual name is left on weights that are not used.
  const std::string name = "final_layer_type_0/bias";
  graph.set(name + "_1", "dtype: DT_DOUBLE tensor_shape { dim { size: 1 } } double_val: 7");
  EXPECT_TRUE(graph.read() == model);
  graph.edit(name + "/read", "input: \"" + name, "input: \"" + name + "_1");
  EXPECT_THAT(graph.read().head().nets[0].layers.back().bias.values, ElementsAre(7));
}

Array first_bias(const TextGraph& graph) { return graph.read().head().nets[0].layers[0].bias; }

TEST(EditedGraph, ReadsEveryWayOfStoringValues) {
  const auto bias = [](const std::string& tensor) {
    return first_bias(
        TextGraph().set("layer_0_type_0/bias", "tensor_shape { dim { size: 4 } } " + tensor));
  };
  EXPECT_EQ(bias("dtype: DT_DOUBLE"), Array::of({0, 0, 0, 0}));
  EXPECT_EQ(bias("dtype: DT_DOUBLE double_val: 3"), Array::of({3, 3, 3, 3}));
  EXPECT_EQ(bias("dtype: DT_FLOAT float_val: [1, 2]"), Array::of({1, 2, 2, 2}, DType::float32));
  EXPECT_EQ(bias("dtype: DT_HALF half_val: [15360, 49152]"),
            Array::of({1, -2, -2, -2}, DType::float16));
  EXPECT_EQ(bias("dtype: DT_BFLOAT16 half_val: [16256, 49152]"),
            Array::of({1, -2, -2, -2}, DType::float32));
  EXPECT_EQ(bias(R"(dtype: DT_HALF tensor_content: '\000<\000\300\000\000\0008')"),
            Array::of({1, -2, 0, 0.5}, DType::float16));
}

TEST(EditedGraph, RoundsWeightsThatTheGraphCasts) {
  TextGraph graph;
  Array expected = first_bias(graph);
  expected.cast(DType::float16);
  graph.wrap("layer_0_type_0/bias", "Cast", {"inner"},
             "attr { key: 'DstT' value { type: DT_HALF } }");
  EXPECT_EQ(first_bias(graph), expected);
}

TEST(EditedGraph, TakesAnyTypeMap) {
  const auto names = [](const std::string& text) {
    const std::string tensor = "dtype: DT_STRING string_val: '" + text + "'";
    return TextGraph().set("model_attr/tmap", tensor).read().type_map;
  };
  EXPECT_THAT(TextGraph().remove("model_attr/tmap").read().type_map, IsEmpty());
  EXPECT_THAT(names(""), IsEmpty());
  EXPECT_THAT(names("O H S"), ElementsAre("O", "H"));
  EXPECT_THAT(names("O"), ElementsAre("O", "Type_1"));
}

TEST(EditedGraph, TakesASwitchThatStartsPastTheCutoffAsAStep) {
  const Model model = TextGraph().edit("ProdEnvMatA", "f: 0.7", "f: 5.8").read();
  EXPECT_EQ(block_of(model).rcut_smth, block_of(model).rcut);
  EXPECT_EQ(block_of(model).switch_width, 0);
  EXPECT_THAT(model.caveats, ElementsAre(HasSubstr("jumps at the cutoff")));
}

}  // namespace
}  // namespace dpsinter::test
