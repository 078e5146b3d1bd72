#include "formats/tensorflow/unsupported.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "formats/refusal.h"

namespace dpsinter::tensorflow {
using formats::refuse_feature;
using formats::refuse_model_type;

namespace {

struct DescriptorOp {
  std::string_view op;
  std::string_view descriptor;
};

constexpr std::array<DescriptorOp, 5> other_descriptors = {{
    {"Descrpt", "loc_frame"},
    {"DescrptSeAEf", "se_a_ef"},
    {"DescrptSeAEfPara", "se_a_ef"},
    {"DescrptSeAEfVert", "se_a_ef"},
    {"DescrptSeAMask", "se_a_mask"},
}};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

OutputNode find_output(const Graph& graph, const std::string& prefix) {
  const auto has_node = [&](std::string_view start) {
    return std::any_of(graph.nodes().begin(), graph.nodes().end(),
                       [&](const Node& node) { return node.name.starts_with(start); });
  };
  if (graph.text("model_type") == "ascend_transfer_model")
    throw Unsupported(
        "this ascend_transfer_model has already been transferred to mixed precision, and is not "
        "supported; start from the original");
  const std::string type = graph.text(prefix + "model_attr/model_type").value_or("ener");
  if (type == "dipole" || type == "polar" || type == "global_polar" || type == "dos") {
    const std::string name = prefix + (type == "dos" ? "o_atom_dos" : "o_" + type);
    const Node* node = graph.find(name);
    if (node == nullptr) fail("the graph is cut short or corrupt: it has no node {}", name);
    return {node, head_kind_named(type).value_or(Head::Kind::polar), type == "global_polar"};
  }
  if (type != "ener") refuse_model_type(type);
  if (!prefix.empty()) fail("it holds no dipole model");
  if (has_node("spin_attr/") && graph.scalar("spin_attr/ntypes_spin") != 0.0) {
    refuse_feature("a model with spin");
  }
  for (const std::string_view name : {std::string_view("o_energy"), energy_of_version_0}) {
    if (const Node* energy = graph.find(name)) return {energy, Head::Kind::energy, true};
  }
  if (has_node("o_energy_")) formats::refuse_multi_task();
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
    fail("the graph is not frozen, so it lacks weights: give its checkpoint, or run `dp freeze`");
  }
  if (has_op("Nvnmd")) refuse_feature("an NVNMD model");
  if (has_op("DprcPairwiseIdx")) refuse_model_type("pairwise_dprc");
  if (has_name("linear_model")) refuse_model_type("linear_ener");
  if (!has_op("ProdEnvMatAMix") && (has_name("_side_ebd") || has_op("TabulateFusionSeAtten")))
    formats::refuse_descriptor("se_a_ebd_v2");

  for (const Node* node : path) {
    for (const auto& [op, descriptor] : other_descriptors) {
      if (node->op == op) formats::refuse_descriptor(descriptor);
    }
  }
}

void check_derivatives(const Graph& graph) {
  for (const std::string_view output :
       {"o_force", "o_virial", "o_atom_virial", "force_test", "virial_test", "atom_virial_test"}) {
    std::set<const Node*> seen;
    for (std::vector pending = {graph.find(output)}; !pending.empty();) {
      const Node* node = pending.back();
      pending.pop_back();
      if (node == nullptr || !seen.insert(node).second) continue;
      const std::string& op = node->op;
      // A hybrid adds up its blocks' forces, and a short-range table adds its own.
      const bool adds = op == "Add" || op == "AddV2";
      if (adds) pending.push_back(&graph.source(*node, 1));
      if (adds || op == "Reshape" || op == "Identity" || op == "Cast" || op == "Sum") {
        pending.push_back(&graph.source(*node, 0));
      } else if (!contains(op, "ProdForce") && !contains(op, "ProdVirial") &&
                 op != "SoftMinForce" && op != "SoftMinVirial" && op != "PairTab") {
        fail("{} is not supported on the way to {}", describe(*node), output);
      }
    }
  }
}

}  // namespace dpsinter::tensorflow
