#include "formats/tensorflow/read_graph.h"

#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "formats/refusal.h"
#include "formats/tensorflow/match.h"
#include "formats/tensorflow/parse_graph.h"
#include "formats/tensorflow/trace.h"
#include "formats/tensorflow/unsupported.h"
#include "model/jumps.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

using namespace tensorflow;

Model read_output(const Graph& graph, const OutputNode& output, std::size_t file_bytes) {
  const std::vector<const Node*> path = graph.path_to(*output.node);
  Terms terms(file_bytes);
  try {
    return match_model(trace_outputs(graph, path, output.summed, terms), output.kind, terms).model;
  } catch (const Error&) {
    // Structure alone decides what is read. Names only make a refusal easier to understand.
    refuse_by_name(path);
    throw;
  }
}

// `sel` decides the number of types, and DeePMD-kit lets the type map have more names or fewer.
std::vector<std::string> read_type_map(const Graph& graph, std::size_t ntypes) {
  const std::string text = graph.text("model_attr/tmap").value_or("");
  const std::vector<std::string_view> words = split_words(text);
  std::vector<std::string> names;
  for (std::size_t type = 0; type < ntypes && !words.empty(); ++type) {
    names.push_back(type < words.size() ? std::string(words[type]) : fmt::format("Type_{}", type));
  }
  return names;
}

std::vector<double> read_charges(const Graph& graph, const std::string& name) {
  const std::string text = graph.text("modifier_attr/" + name).value_or("");
  std::vector<double> charges;
  for (const std::string_view word : split_words(text)) {
    const std::optional<double> charge = to_double(word);
    if (!charge) fail("{} has {}, expected a number", name, quote(word));
    charges.push_back(*charge);
  }
  return charges;
}

// A DPLR graph holds the whole graph of its Wannier model, with the modifier's name as a prefix.
void read_modifier(const Graph& graph, std::size_t file_bytes, Model& model) {
  const std::optional<std::string> type = graph.text("modifier_attr/type");
  if (!type) return;
  if (type != "dipole_charge") formats::refuse_feature("the modifier " + quote(*type));
  with_context("its modifier", [&] {
    Model centres = read_output(graph, find_output(graph, *type + "/"), file_bytes);
    if (centres.ntypes == model.ntypes) centres.type_map = model.type_map;
    model.long_range = make_long_range(std::move(centres), read_charges(graph, "mdl_charge_map"),
                                       read_charges(graph, "sys_charge_map"),
                                       graph.scalar("modifier_attr/ewald_h").value_or(0),
                                       graph.scalar("modifier_attr/ewald_beta").value_or(0));
  });
}

// The training script's "model", or else the little that every graph says of itself.
formats::Json settings_of(const Graph& graph) {
  formats::Json settings = {{"type", graph.text("model_attr/model_type").value_or("ener")}};
  const std::string names = graph.text("model_attr/tmap").value_or("");
  settings["type_map"] = split_words(names);
  for (const char* name : {"t_rcut", "descrpt_attr/rcut"}) {
    if (const auto rcut = graph.scalar(name)) settings["descriptor"]["rcut"] = *rcut;
  }
  try {
    return formats::parse_json(graph.text("train_attr/training_script").value_or("")).at("model");
  } catch (const std::exception&) {
    return settings;
  }
}

// Before 0.12, DeePMD-kit switched s(r) off with a cosine. The switch is inside its op, so the
// graphs of 0.9 to 0.12 look alike. Only the earlier ones give themselves away, by having no
// t_ntypes.
void check_version_0(const Graph& graph, Model& model) {
  if (find_output(graph).node->name != energy_of_version_0) return;
  if (graph.find("t_ntypes") == nullptr) {
    throw Unsupported(
        "this graph is from DeePMD-kit 0.8, whose cosine switch is not supported; run it with that "
        "version, or train the model again",
        formats::outline_of(settings_of(graph)));
  }
  model.caveats.emplace_back(
      "it is a graph of DeePMD-kit 0.x, which does not record its version, and is read as one of "
      "0.12. Versions 0.9 to 0.11 had another switch function, so if it may be from before 2019, "
      "check "
      "it against its data with dpsinter test");
}

}  // namespace

bool looks_like_graph(std::string_view bytes) {
  return starts_as_text_graph(bytes) || starts_as_binary_graph(bytes);
}

Model read_graph(std::string_view bytes) {
  return read_model(Graph(parse_nodes(bytes)), bytes.size());
}

Model tensorflow::read_model(const Graph& graph, std::size_t file_bytes) {
  Model model;
  try {
    model = read_output(graph, find_output(graph), file_bytes);
  } catch (const Unsupported& error) {
    throw Unsupported(error.what(), formats::outline_of(settings_of(graph)));
  }
  if (model.head().is_energy()) check_derivatives(graph);
  check_version_0(graph, model);
  model.type_map = read_type_map(graph, model.ntypes);
  model.training_script = graph.text("train_attr/training_script").value_or("");
  const double distance = graph.scalar("train_attr/min_nbor_dist").value_or(0);
  if (std::isfinite(distance) && distance > 0) model.min_neighbor_distance = distance;
  read_modifier(graph, file_bytes, model);
  validate(model);
  note_jumps(model);
  return model;
}

}  // namespace dpsinter
