#include "formats/tensorflow/read_graph.h"

#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "formats/tensorflow/match.h"
#include "formats/tensorflow/parse_graph.h"
#include "formats/tensorflow/trace.h"
#include "formats/tensorflow/unsupported.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

using namespace tensorflow;

Model read_energy(const Graph& graph, std::size_t file_bytes) {
  const std::vector<const Node*> path = graph.path_to(find_energy(graph));
  Terms terms(file_bytes);
  try {
    return match_energy(trace_atomic_energies(graph, path, terms), terms);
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

}  // namespace

bool looks_like_graph(std::string_view bytes) {
  return starts_as_text_graph(bytes) || starts_as_binary_graph(bytes);
}

Model read_graph(std::string_view bytes) {
  const Graph graph(parse_nodes(bytes));
  Model model = read_energy(graph, bytes.size());
  check_derivatives(graph);
  model.type_map = read_type_map(graph, model.ntypes());
  model.training_script = graph.text("train_attr/training_script").value_or("");
  const double distance = graph.scalar("train_attr/min_nbor_dist").value_or(0);
  if (std::isfinite(distance) && distance > 0) model.min_neighbor_distance = distance;
  validate(model);
  return model;
}

}  // namespace dpsinter
