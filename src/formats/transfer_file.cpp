#include "formats/transfer_file.h"

#include "core/file.h"
#include "formats/dps/architecture.h"
#include "formats/dps/dps.h"
#include "formats/json.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "formats/tensorflow/parse_graph.h"
#include "formats/tensorflow/read_graph.h"
#include "formats/tensorflow/write_graph.h"
#include "model/readout.h"
#include "model/transfer.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter {
namespace {

// Graphs round lengths to float32, and take the width of the switch from two such lengths.
bool nearly_equal(double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(b); }

// Settings are the raw model's, so where they differ the result is a new model.
void note_settings(const Model& old, const Model& result, std::vector<std::string>& changes) {
  const auto settings = [](const Model& model) {
    return formats::parse_json(dps::write_architecture(model));
  };
  const formats::Json theirs = settings(old);
  for (const formats::Json& change : formats::Json::diff(theirs, settings(result))) {
    const std::string path = change["path"];
    if (!path.starts_with("/descriptors") && !path.starts_with("/fittings") &&
        !path.starts_with("/short_range"))
      continue;
    if (path.ends_with("/table") || path.ends_with("/embedding") || path.ends_with("/-")) continue;
    if (change["op"] == "replace" && change["value"].is_number_float() &&
        nearly_equal(change["value"], theirs.value(formats::Json::json_pointer(path), 0.0)))
      continue;
    changes.push_back(fmt::format("the models differ in the setting {}", path.substr(1)));
    return;
  }
}

void note_losses_in_graph(const Model& model, const Model& graph,
                          std::vector<std::string>& changes) {
  // A float32 holds a bias of 10,000 eV more closely than this, in eV.
  constexpr double largest_shift = 1e-3;
  if (!model.fparam.defaults.empty()) changes.emplace_back("a graph has no default_fparam");
  for (std::size_t type = 0; type < model.ntypes && model.head().is_energy(); ++type) {
    const double shift = total_bias(graph.head(), type) - total_bias(model.head(), type);
    if (std::abs(shift) <= largest_shift) continue;
    changes.push_back(
        fmt::format("the raw graph rounds the energy bias of type {}, by {:.3g} eV for each atom",
                    type, shift));
    return;
  }
}

}  // namespace

Conversion transfer_file(const std::filesystem::path& old, const std::filesystem::path& raw,
                         std::filesystem::path output) {
  const ModelFile from = open_model(old);
  const ModelFile into = open_model(raw);
  with_context(old.string(), [&] { refuse_guard(from.model, "a transfer"); });
  with_context(raw.string(), [&] { refuse_guard(into.model, "a transfer"); });
  const std::string raw_bytes =
      into.format == "tensorflow" ? read_file(raw, model_limits::file_bytes) : "";
  const bool graph =
      !raw_bytes.empty() && output.extension() != ".dps" && output.extension() != ".dp";
  if (graph && tensorflow::starts_as_text_graph(raw_bytes))
    fail(
        "{}: only a binary graph can be written again; give its .pb, or an output that ends in "
        ".dps",
        raw.string());
  if (graph || output.extension() == ".dp") {
    require_output(output, graph ? Output::graph : Output::dp);
  } else {
    output = dps_output(output.string());
  }
  protect(old, output);
  protect(raw, output);

  Conversion conversion{.output = output, .before = from.model};
  with_context(fmt::format("{} into {}", old.string(), raw.string()), [&] {
    const Model model = transfer_parameters(from.model, into.model);
    note_settings(from.model, model, conversion.changes);
    if (from.model.long_range != model.long_range)
      conversion.changes.emplace_back("the models differ in their long-range parts");
    if (graph) {
      conversion.bytes = write_into_graph(
          model, raw_bytes,
          from.format == "tensorflow" ? read_file(old, model_limits::file_bytes) : "");
      conversion.after = read_graph(conversion.bytes);
      note_losses_in_graph(model, conversion.after, conversion.changes);
    } else if (output.extension() == ".dp") {
      convert_to_dp(model, conversion);
    } else {
      conversion.bytes = write_dps(model);
      conversion.after = model;
    }
  });
  return conversion;
}

}  // namespace dpsinter
