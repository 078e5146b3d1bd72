#include "formats/transfer_file.h"

#include "core/file.h"
#include "core/log.h"
#include "formats/dpmodel/files.h"
#include "formats/dps/architecture.h"
#include "formats/dps/dps.h"
#include "formats/json.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "formats/tensorflow/parse_graph.h"
#include "formats/tensorflow/write_graph.h"
#include "model/transfer.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter {
namespace {

// Settings are the raw model's, so where they differ the result is a new model.
void warn_of_settings(const Model& old, const Model& result) {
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
    // Graphs round lengths to float32.
    if (change["op"] == "replace" && change["value"].is_number_float() &&
        std::abs(change["value"].get<double>() -
                 theirs.value(formats::Json::json_pointer(path), 0.0)) < 1e-6)
      continue;
    return log_warning(
        "the models differ in the setting {}, so the result does not give the old model's numbers",
        path.substr(1));
  }
}

}  // namespace

std::filesystem::path transfer_file(const std::filesystem::path& old,
                                    const std::filesystem::path& raw,
                                    std::filesystem::path output) {
  const ModelFile from = open_model(old);
  const ModelFile into = open_model(raw);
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

  write_file(output, with_context(fmt::format("{} into {}", old.string(), raw.string()), [&] {
               const Model model = transfer_parameters(from.model, into.model);
               warn_of_settings(from.model, model);
               if (!graph) return output.extension() == ".dp" ? write_dp(model) : write_dps(model);
               return write_into_graph(
                   model, raw_bytes,
                   from.format == "tensorflow" ? read_file(old, model_limits::file_bytes) : "");
             }));
  return output;
}

}  // namespace dpsinter
