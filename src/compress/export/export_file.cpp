#include "compress/export/export_file.h"

#include "compress/algorithms/keep_elements.h"
#include "compress/export/mix_precision.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "measure/matching.h"
#include "model/validate.h"
#include "program/lower.h"
#include "systems/neighbor_stat.h"
#include "systems/read_system.h"
#include "train/settings.h"

namespace dpsinter {
namespace {

std::vector<System> frames_to_try(const ExportOptions& options, const Model& model) {
  if (!options.data.empty() || options.training_script.empty())
    return read_systems_for(model, options.data);
  const auto paths = train::read_training_systems(options.training_script);
  return with_context(options.training_script, [&] { return read_systems_for(model, paths); });
}

// Tables reach in from it.
void find_least_distance(Model& model, const std::vector<System>& systems, int threads) {
  if (model.min_neighbor_distance) return;
  NeighborStat stat{.max_neighbors = {0}};
  for (const System& system : systems) {
    with_context(system.name, [&] {
      for (const Frame& frame : system.frames) add_frame(stat, frame, model.rcut(), true, threads);
    });
  }
  model.min_neighbor_distance = stat.min_distance;
}

}  // namespace

std::pair<Exported, std::filesystem::path> export_file(const ExportOptions& options) {
  ExportSettings settings = options.settings;
  settings.format = export_format(options.output);
  const bool own_format = settings.format == ExportFormat::dps;
  if (own_format && !(options.transfers && options.output.ends_with(".dps"))) {
    fail("{}: the output's name must end in .onnx{} or .mindir", options.output,
         options.transfers ? ", .dps" : "");
  }
  if (own_format && settings.max_atoms)
    fail("{}: --max-atoms is for .onnx and .mindir; a .dps file takes any number", options.output);

  const std::string input = find_model(options.input);
  Model model = load_model(input);
  with_context(input, [&] {
    model = take_part(with_names(std::move(model), options.names), options.part, "an export");
    if (options.transfers) require_untransferred(model);
    program::require_covered(model);
  });
  const std::filesystem::path path =
      own_format ? dps_output(options.output) : std::filesystem::path(options.output);
  protect(input, path);
  if (!own_format)
    require_output(path, settings.format == ExportFormat::onnx ? Output::onnx : Output::mindir);
  if (!options.training_script.empty()) protect(options.training_script, path);
  const std::vector<System> systems = frames_to_try(options, model);
  for (const System& system : systems) protect(system.name, path);
  AtomicFile output(path);

  if (own_format) find_least_distance(model, systems, settings.threads);
  Exported exported =
      with_context(input, [&] { return export_model(std::move(model), systems, settings); });
  output.write(exported.bytes);
  output.commit();
  return {std::move(exported), path};
}

}  // namespace dpsinter
