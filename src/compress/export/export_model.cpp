#include "compress/export/export_model.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compress/algorithms/cast.h"
#include "compress/algorithms/tabulate.h"
#include "compress/comparison.h"
#include "compress/export/mix_precision.h"
#include "compress/private_paths.h"
#include "compress/ruin.h"
#include "core/error.h"
#include "core/log.h"
#include "formats/dps/dps.h"
#include "formats/json.h"
#include "program/lower.h"
#include "program/writers.h"

namespace dpsinter {
namespace {

constexpr int export_version = 1;
constexpr std::size_t default_mindir_atoms = 1024;
// The most that an export may change a model by: RMS in eV/Å and in eV per atom, or these fractions
// of an RMS force that is over 1 eV/Å. They are twice the aims of mixed precision.
constexpr double export_force_limit = 5e-3;
constexpr double export_energy_limit = 1e-3;

// docs/developers/graphs.md has the fields.
std::string graph_description(const Exported& exported) {
  const Model& model = exported.model;
  const auto or_none = [](const std::optional<std::size_t>& count) {
    return count ? formats::Json(*count) : formats::Json();
  };
  const program::SlotLayout& layout = exported.trial.layout;
  return formats::to_text({{"version", export_version},
                           {"precision", exported.mixing ? "mixed" : "float32"},
                           {"type_map", model.type_map},
                           {"ntypes", layout.ntypes},
                           {"rcut", layout.rcut},
                           {"sel", layout.sel},
                           {"max_neighbors", or_none(layout.max_neighbors)},
                           {"max_atoms", or_none(exported.max_atoms)},
                           {"dim_fparam", model.fparam.size()},
                           {"default_fparam", model.fparam.defaults},
                           {"dim_aparam", model.aparam.size()},
                           {"caveats", model.caveats},
                           {"energy_bias", program::energy_biases(model)}});
}

Errors engine_errors(const Model& model, const TrialFrames& trial) {
  const auto engine =
      quiet_evaluator(std::make_shared<const Model>(model), {.threads = trial.threads});
  Errors errors;
  for (const Frame& frame : trial.held_out) errors.add(frame, frame.labels, engine->compute(frame));
  return errors;
}

program::Program graph_of(const Exported& exported) {
  return exported.mixing ? mixed_program(exported.model, *exported.mixing)
                         : program::lower(exported.model);
}

void warn_of_limits(const Exported& exported) {
  const TrialFrames& trial = exported.trial;
  const std::size_t atoms = std::ranges::max_element(trial.held_out, {}, &Frame::size)->size();
  if (trial.has_data && atoms > exported.max_atoms.value_or(atoms))
    log_warning("a frame has {} atoms, which is more than the graph holds; see --max-atoms", atoms);
  if (exported.mixing && exported.mixing->narrow.empty())
    log_warning("no product of this model is accurate enough in float16, so all stay float32");
}

void require_small_errors(const Exported& exported) {
  const double scale = std::max(exported.trial.rms_force, 1.0);
  const auto require = [&](const Errors& errors, std::string_view cause) {
    const double force = errors.force.rmse();
    const double energy = errors.energy_per_atom.rmse();
    if (force <= scale * export_force_limit && energy <= scale * export_energy_limit) return;
    fail(
        "{} changes it by {:.1e} eV/Å and {:.1e} eV per atom, past the limits of {:.2g} and "
        "{:.2g}; {}",
        cause, force, energy, scale * export_force_limit, scale * export_energy_limit,
        allow_large_error_hint);
  };
  require(exported.graph, "the export");
  if (exported.engine) require(*exported.engine, "the export");
  if (exported.tables)
    require(*exported.tables, "running its embedding net in place of its tables");
}

}  // namespace

Exported try_export(Model model, const std::vector<System>& systems,
                    const ExportSettings& settings) {
  program::require_covered(model);
  Exported exported{.max_atoms = settings.max_atoms,
                    .trial = trial_frames(model, systems, settings.threads)};
  if (settings.format == ExportFormat::mindir && !exported.max_atoms)
    exported.max_atoms = default_mindir_atoms;
  if (has_tables(model)) exported.tables = engine_errors(model, exported.trial);
  if (settings.mixed) {
    Mixed mixed = mix_precision(std::move(model), exported.trial);
    model = std::move(mixed.model);
    exported.mixing = std::move(mixed.mixing);
  }
  exported.model = std::move(model);
  const auto errors = errors_of(graph_of(exported), exported.trial, exported.trial.held_out);
  if (!errors) fail("its graph overflows on a frame that was held out; export it in float32");
  exported.graph = *errors;
  warn_of_limits(exported);
  return exported;
}

Exported export_model(Model model, const std::vector<System>& systems,
                      const ExportSettings& settings) {
  Exported exported = try_export(std::move(model), systems, settings);
  if (settings.format == ExportFormat::dps) {
    Recipe rest = {make_cast(DType::float32)};
    if (!has_tables(exported.model)) rest.push_back(make_tabulate({.precision = DType::float32}));
    const Model finished = apply_recipe(rest, exported.model, {settings.threads});
    exported.engine = engine_errors(finished, exported.trial);
    exported.bytes = write_dps(without_paths(finished));
  } else if (settings.format == ExportFormat::onnx) {
    exported.bytes =
        write_onnx(graph_of(exported), exported.max_atoms, graph_description(exported));
  } else {
    exported.bytes =
        write_mindir(graph_of(exported), exported.max_atoms.value(), graph_description(exported));
  }
  if (!settings.allow_large_error) require_small_errors(exported);
  return exported;
}

}  // namespace dpsinter
