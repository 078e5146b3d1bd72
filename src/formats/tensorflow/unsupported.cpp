#include "formats/tensorflow/unsupported.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "formats/tensorflow/trace.h"

namespace dpsinter::tensorflow {
namespace {

struct DescriptorOp {
  std::string_view op;
  std::string_view descriptor;
};

constexpr std::array<DescriptorOp, 8> other_descriptors = {{
    {"Descrpt", "loc_frame"},
    {"DescrptSeAEf", "se_a_ef"},
    {"DescrptSeAEfPara", "se_a_ef"},
    {"DescrptSeAEfVert", "se_a_ef"},
    {"DescrptSeAMask", "se_a_mask"},
    {"DescrptSeR", "se_e2_r"},
    {"ProdEnvMatAMix", "se_atten"},
    {"ProdEnvMatR", "se_e2_r"},
}};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

[[noreturn]] void refuse_descriptor(std::string_view name) {
  fail("descriptor \"{}\" is not supported (supported: se_e2_a)", name);
}

[[noreturn]] void refuse_model(std::string_view type) {
  fail("model type {} is not supported (supported: ener)", quote(type));
}

}  // namespace

const Node& find_energy(const Graph& graph) {
  const auto has_node = [&](std::string_view prefix) {
    return std::any_of(graph.nodes().begin(), graph.nodes().end(),
                       [&](const Node& node) { return node.name.starts_with(prefix); });
  };
  if (graph.text("model_type") == "ascend_transfer_model") refuse_model("ascend_transfer_model");
  const std::string type = graph.text("model_attr/model_type").value_or("ener");
  if (type != "ener") refuse_model(type);
  if (has_node("modifier_attr/")) {
    fail("the modifier {} (DPLR) is not supported",
         quote(graph.text("modifier_attr/type").value_or("dipole_charge")));
  }
  if (has_node("spin_attr/") && graph.scalar("spin_attr/ntypes_spin") != 0.0) {
    fail("a model with spin is not supported");
  }
  if (const Node* energy = graph.find("o_energy")) return *energy;
  if (graph.find("energy_test") != nullptr) {
    fail("a model of DeePMD-kit 0.x is not supported: upgrade it with `dp convert-from`");
  }
  if (has_node("o_energy_")) fail("a multi-task model is not supported: freeze one of its heads");
  if (has_node("descrpt_attr")) fail("the graph is cut short or corrupt: it has no node o_energy");
  fail("the graph is not a DeePMD-kit energy model: it has no node o_energy");
}

void refuse_by_name(std::span<const Node* const> path) {
  const auto has_op = [&](std::string_view part) {
    return std::any_of(path.begin(), path.end(),
                       [&](const Node* node) { return contains(node->op, part); });
  };
  const auto has_name = [&](std::string_view part) {
    return std::any_of(path.begin(), path.end(),
                       [&](const Node* node) { return contains(node->name, part); });
  };
  if (has_op("Variable") || has_op("VarHandleOp")) {
    fail("the graph is not frozen, so it holds no weights: run `dp freeze`");
  }
  if (has_op("Nvnmd")) fail("an NVNMD model is not supported");
  if (has_op("DprcPairwiseIdx")) refuse_model("pairwise_dprc");
  if (has_name("linear_model")) refuse_model("linear_ener");

  std::vector<std::string_view> descriptors;
  for (const Node* node : path) {
    if (is_environment(*node)) descriptors.emplace_back("se_e2_a");
    for (const auto& [op, descriptor] : other_descriptors) {
      if (node->op == op) descriptors.push_back(descriptor);
    }
  }
  if (descriptors.empty()) return;
  // se_a_ef is one descriptor with two such ops.
  if (descriptors.size() > 1 && descriptors[0] != "se_a_ef") refuse_descriptor("hybrid");
  if (descriptors[0] == "se_atten") {
    fail("descriptors \"se_atten\" and \"se_atten_v2\" are not supported (supported: se_e2_a)");
  }
  if (descriptors[0] != "se_e2_a") refuse_descriptor(descriptors[0]);
  // Three-body embeddings are named after two types of neighbour.
  if (has_op("TabulateFusionSeT") || has_name("filter_type_all/matrix_1_0_0")) {
    refuse_descriptor("se_e3");
  }
  if (has_name("type_embed") || has_name("t_typeebd")) {
    fail("se_e2_a with a type embedding (type_embedding) is not supported");
  }
  if (has_op("PairTab")) fail("a short-range table (use_srtab) is not supported");
  const auto mean =
      std::find_if(path.begin(), path.end(), [](const Node* node) { return node->op == "Mean"; });
  if (mean != path.end()) fail("tot_ener_zero ({}) is not supported", describe(**mean));
}

void check_derivatives(const Graph& graph) {
  for (const std::string_view output : {"o_force", "o_virial", "o_atom_virial"}) {
    const Node* node = graph.find(output);
    if (node == nullptr) continue;
    for (std::size_t step = 0; step < graph.nodes().size(); ++step) {
      if (node->op != "Reshape" && node->op != "Identity" && node->op != "Cast") break;
      node = &graph.source(*node, 0);
    }
    if (!contains(node->op, "ProdForce") && !contains(node->op, "ProdVirial")) {
      fail("{} is not supported on the way to {}", describe(*node), output);
    }
  }
}

}  // namespace dpsinter::tensorflow
