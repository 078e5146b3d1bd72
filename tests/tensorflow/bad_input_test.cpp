// Graphs that compute something else, are damaged, or are made to exhaust the reader.
#include <fmt/format.h>

#include "core/file.h"
#include "formats/tensorflow/read_graph.h"
#include "support/files.h"
#include "tensorflow/text_graph.h"

namespace dpsinter::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string error_of_bytes(const std::string& bytes) {
  return error_of([&] { read_graph(bytes); });
}

std::string number(double value) { return fmt::format("dtype: DT_DOUBLE double_val: {}", value); }

std::string text(const std::string& value) {
  return "dtype: DT_STRING string_val: '" + value + "'";
}

std::string pair(int first, int second) {
  return fmt::format("dtype: DT_INT32 tensor_shape {{ dim {{ size: 2 }} }} int_val: [{}, {}]",
                     first, second);
}

std::string matrix(std::int64_t rows, std::int64_t columns, const std::string& values) {
  return fmt::format("dtype: DT_DOUBLE tensor_shape {{ dim {{ size: {} }} dim {{ size: {} }} }} {}",
                     rows, columns, values.empty() ? "" : "double_val: [" + values + "]");
}

TEST(OtherGraph, AnUnknownOpIsNamedWithItsNode) {
  EXPECT_EQ(TextGraph().edit("layer_1_type_1/Tanh", "op: \"Tanh\"", "op: \"Mish\"").error(),
            "op \"Mish\" at node \"layer_1_type_1/Tanh\" is not supported");
}

// Every op here is one that the reader knows, so only the structure gives these away.
TEST(OtherGraph, AnExtraOpAnywhereOnThePathIsRefused) {
  for (const std::string name :
       {"Reshape_2", "o_rmat", "filter_type_all/Slice_1", "filter_type_all/MatMul",
        "filter_type_all/concat_1", "filter_type_all/add_3", "filter_type_all/Reshape_5",
        "filter_type_all/MatMul_5", "filter_type_all/truediv", "filter_type_all/Slice_4",
        "o_descriptor", "layer_0_type_1/Tanh", "layer_1_type_0/mul", "add_1",
        "final_layer_type_1/BiasAdd", "o_atom_energy", "o_energy"}) {
    EXPECT_THAT(TextGraph().wrap(name, "Tanh", {"inner"}).error(), HasSubstr("at node")) << name;
    EXPECT_THAT(TextGraph().wrap(name, "Mul", {"inner", "inner"}).error(), HasSubstr("at node"))
        << name;
  }
}

TEST(OtherGraph, AnActivationOfKnownOpsIsNotTakenForAnother) {
  TextGraph mish;
  mish.remove("layer_0_type_0/Tanh")
      .add("soft", "Softplus", {"layer_0_type_0/BiasAdd"})
      .add("gate", "Tanh", {"soft"})
      .add("layer_0_type_0/Tanh", "Mul", {"layer_0_type_0/BiasAdd", "gate"});
  EXPECT_THAT(mish.error(), AllOf(HasSubstr("op \"Mul\" at node \"layer_0_type_0/Tanh\""),
                                  HasSubstr("known activation")));
}

TEST(OtherGraph, ATransposedProductIsRefused) {
  const std::string flag = "key: \"transpose_b\"\n    value {\n      b: ";
  EXPECT_THAT(TextGraph().edit("layer_1_type_0/MatMul", flag + "false", flag + "true").error(),
              AllOf(HasSubstr("layer_1_type_0/MatMul"), HasSubstr("transpose_b")));
}

TEST(OtherGraph, SlicesMustFollowTheTypes) {
  EXPECT_THAT(TextGraph().set("filter_type_all/Slice_2/begin", pair(0, 116)).error(),
              HasSubstr("the slots of one type of neighbour"));
  EXPECT_THAT(TextGraph().set("filter_type_all/Slice_3/begin", pair(0, 1)).error(),
              HasSubstr("s(r) of the same neighbours"));
  EXPECT_THAT(TextGraph().set("add_2/x", "dtype: DT_INT32 int_val: -1").error(),
              HasSubstr("does not follow the atom types"));
  const std::string first = "input: \"Reshape_18\"\n";
  const std::string second = "input: \"Reshape_20\"\n";
  EXPECT_THAT(TextGraph().edit("concat_3", first + "  " + second, second + first).error(),
              HasSubstr("do not follow the atom types"));
}

TEST(OtherGraph, AnEnergyThatDependsOnTheNumberOfAtomsIsRefused) {
  TextGraph graph;
  graph.add("count", "Cast", {"Sum"}, "attr { key: 'DstT' value { type: DT_DOUBLE } }")
      .wrap("o_atom_energy", "Mul", {"inner", "count"});
  EXPECT_THAT(graph.error(), HasSubstr("computes with the number of atoms"));
}

TEST(OtherGraph, AnAddedForceIsRefused) {
  EXPECT_THAT(TextGraph().add("o_force", "AddV2", {"t_coord", "t_coord"}).error(),
              HasSubstr("on the way to o_force"));
}

TEST(OtherGraph, StatisticsMustBeTheSameInEverySlotAndDirection) {
  const auto error = [](const std::string& name, const std::string& values) {
    return TextGraph().set("descrpt_attr/" + name, matrix(2, 216, values)).error();
  };
  EXPECT_THAT(error("t_avg", "0.1"), HasSubstr("t_avg"));
  EXPECT_THAT(error("t_avg", "0.1, 0"), HasSubstr("t_avg"));
  EXPECT_THAT(error("t_std", "2, 3, 2"), HasSubstr("t_std"));
  EXPECT_THAT(error("t_std", "2, 2, 2, 2, 1"), HasSubstr("t_std"));
  EXPECT_THAT(error("t_std", "0"), HasSubstr("standard deviation"));
}

TEST(OtherGraph, OtherKindsOfModelAreNamed) {
  EXPECT_THAT(TextGraph().set("model_attr/model_type", text("wfc")).error(),
              HasSubstr("model type \"wfc\" is not supported"));
  EXPECT_THAT(TextGraph().set("model_attr/model_type", text("dipole")).error(),
              HasSubstr("no node o_dipole"));
  EXPECT_THAT(TextGraph().set("model_type", text("ascend_transfer_model")).error(),
              HasSubstr("ascend_transfer_model has already been transferred"));
  EXPECT_THAT(TextGraph().set("modifier_attr/type", text("dipole_charge")).error(),
              HasSubstr("its modifier: it holds no dipole model"));
  EXPECT_THAT(TextGraph().set("spin_attr/ntypes_spin", number(1)).error(), HasSubstr("spin"));
  EXPECT_THAT(TextGraph().edit("o_energy", "op: \"Sum\"", "op: \"Mean\"").error(),
              HasSubstr("tot_ener_zero"));
  EXPECT_THAT(TextGraph().edit("o_energy", "o_energy", "energy_test").error(),
              HasSubstr("0.8, whose cosine switch"));
  const auto with_op = [](const std::string& op) {
    return TextGraph().edit("ProdEnvMatA", "op: \"ProdEnvMatA\"", "op: '" + op + "'").error();
  };
  EXPECT_THAT(with_op("Descrpt"), HasSubstr("loc_frame"));
  EXPECT_THAT(with_op("ProdEnvMatANvnmdQuantize"), HasSubstr("NVNMD"));
  EXPECT_THAT(TextGraph().edit("layer_0_type_0/bias", "\"Const\"", "\"VariableV2\"").error(),
              HasSubstr("not frozen"));
  EXPECT_THAT(error_of_bytes("node { name: 'image' op: 'Placeholder' }"),
              HasSubstr("not a DeePMD-kit energy model"));
}

TEST(BadGraph, OtherFilesDoNotLookLikeGraphs) {
  for (const std::string_view bytes :
       {"", "\n", "\n\n\n\n", "node", "nodes {", "{\"model\": {}}", "PK\x03\x04", "\x89HDF\r\n"}) {
    EXPECT_FALSE(looks_like_graph(bytes)) << bytes;
    EXPECT_THROW(read_graph(bytes), Error);
  }
}

TEST(BadGraph, ATruncatedFileIsRefusedInSilence) {
  testing::internal::CaptureStderr();
  for (const std::string name : {"plain/model.pb", "text/model.pbtxt"}) {
    const std::string whole = read_file(fixture("models/" + name), 1 << 20);
    for (std::size_t size = 1001; size < whole.size(); size += whole.size() / 16) {
      EXPECT_TRUE(looks_like_graph(whole.substr(0, size)));
      EXPECT_THAT(error_of_bytes(whole.substr(0, size)), HasSubstr("cut short")) << size;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(BadGraph, BrokenEdgesAreNamed) {
  EXPECT_THAT(TextGraph().remove("layer_0_type_0/matrix").error(),
              HasSubstr("\"layer_0_type_0/matrix\", which is missing"));
  EXPECT_THAT(TextGraph().wrap("o_rmat", "Identity", {"o_descriptor"}).error(), HasSubstr("cycle"));
  EXPECT_THAT(TextGraph().wrap("o_rmat", "Mul", {"inner"}).error(), HasSubstr("lacks an input"));
  EXPECT_THAT(TextGraph().edit("Reshape_7", "\"ProdEnvMatA\"", "\"ProdEnvMatA:1\"").error(),
              HasSubstr("further output"));
  EXPECT_THAT(TextGraph().add("o_rmat", "NoOp", {}).error(), HasSubstr("two nodes are named"));
}

TEST(BadGraph, BrokenConstantsAreNamed) {
  const auto error = [](const std::string& tensor) {
    return TextGraph().set("layer_1_type_0/matrix", tensor).error();
  };
  EXPECT_THAT(error(matrix(4, 4, "") + "tensor_content: 'abc'"),
              AllOf(HasSubstr("layer_1_type_0/matrix"), HasSubstr("holds 3 bytes")));
  EXPECT_THAT(error(matrix(1, 1, "1, 2")), HasSubstr("lists 2 values"));
  EXPECT_THAT(error(matrix(-4, 4, "1")), HasSubstr("length -4"));
  EXPECT_THAT(error(matrix(5, 4, "1")), HasSubstr("shapes"));
  EXPECT_THAT(error(matrix(4, 4, "1, nan, 1")), HasSubstr("not finite"));
  EXPECT_THAT(error("dtype: DT_COMPLEX64"), HasSubstr("numeric type"));
  EXPECT_THAT(TextGraph().edit("ProdEnvMatA", "i: 30", "i: -30").error(), HasSubstr("sel"));
}

TEST(GraphLimits, DeclaredSizesAreCheckedBeforeAnythingIsAllocated) {
  const auto error = [](std::int64_t rows, std::int64_t columns) {
    return TextGraph().set("layer_1_type_0/matrix", matrix(rows, columns, "1, 2")).error();
  };
  EXPECT_THAT(error(1'000'000, 1'000'000), HasSubstr("limit"));
  EXPECT_THAT(error(std::int64_t{1} << 62, 4), HasSubstr("limit"));
  EXPECT_THAT(error(10'000, 10'000), HasSubstr("for a file of its size"));

  TextGraph graph;
  std::vector<std::string> names;
  for (int index = 0; index < 1000; ++index) {
    graph.set(names.emplace_back(fmt::format("large{}", index)), matrix(1000, 1000, "1, 2"));
  }
  EXPECT_THAT(graph.wrap("layer_1_type_0/matrix", "AddN", names).error(),
              HasSubstr("past the limit of 268435456"));
}

// The graph with `count` nodes after node `name`, each of which takes the one before.
TextGraph with_chain(const std::string& name, const std::string& op, std::size_t inputs,
                     int count) {
  TextGraph graph;
  std::string previous = "inner";
  for (int index = 1; index < count; ++index) {
    const std::vector<std::string> from(inputs, previous);
    graph.add(previous = fmt::format("link{}", index), op, from);
  }
  return graph.wrap(name, op, std::vector(inputs, previous));
}

TEST(GraphLimits, ALongChainDoesNotOverflowTheStack) {
  EXPECT_TRUE(with_chain("o_descriptor", "Identity", 1, 50'000).read() == TextGraph().read());
}

TEST(GraphLimits, SharedInputsAreNotWalkedAgain) {
  EXPECT_THAT(with_chain("filter_type_all/AddN", "AddV2", 2, 200).error(), HasSubstr("at node"));
  EXPECT_THAT(with_chain("o_atom_energy", "AddV2", 2, 200).error(), HasSubstr("at node"));
}

TEST(GraphLimits, NodesAndNestingAreBounded) {
  std::string empty_nodes;
  for (int index = 0; index <= 1 << 20; ++index) empty_nodes.append("\n\0", 2);
  EXPECT_THAT(error_of_bytes(empty_nodes), HasSubstr("more nodes than the limit"));
  for (const std::string_view opening : {"a {", "a: ["}) {
    std::string nested = "node {";
    for (int depth = 0; depth < 100'000; ++depth) nested += opening;
    EXPECT_THAT(error_of_bytes(nested), HasSubstr("corrupt"));
  }
  EXPECT_THAT(error_of_bytes("node { a: " + std::string(1'000'000, '[')), HasSubstr("corrupt"));
}

}  // namespace
}  // namespace dpsinter::test
