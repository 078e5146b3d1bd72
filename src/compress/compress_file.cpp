#include "compress/compress_file.h"

#include "compress/cast.h"
#include "compress/keep_elements.h"
#include "compress/tabulate.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/threads.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "measure/matching.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter {

namespace {

// Above this RMS change of the forces in eV/Å, or this fraction of larger forces, there is a
// warning.
constexpr double notable_force_error = 1e-3;

void warn_of_surprises(const CompressReport& report, const TableOptions& tables) {
  const Comparison& comparison = report.comparison;
  const double error = comparison.after.from_original.force.rmse();
  if (error > notable_force_error * std::max(comparison.rms_force, 1.0)) {
    log_warning("forces change by {:.1e} eV/Å RMS; for less, {}", error,
                tables.step > 0 ? "leave out --step" : "use --precision float64");
  }
  if (comparison.after.precision > comparison.before.precision) {
    log_warning(
        "{}: its weights are already rounded, and float64 does not undo that; start from a "
        "float64 model if there is one",
        report.input.string());
  }
}

}  // namespace

CompressReport compress_file(const CompressOptions& options) {
  Recipe recipe;
  recipe.push_back(make_tabulate(options.tables));
  recipe.push_back(make_cast(options.tables.precision));
  Recipe cut;
  if (!options.type_map.empty()) cut.push_back(make_keep_elements(options.type_map));
  const int threads = options.threads > 0 ? options.threads : default_thread_count();

  CompressReport report{.input = find_model(options.input), .output = dps_output(options.output)};
  const std::string input = report.input.string();
  const ModelFile file = open_model(input);
  const auto before = std::make_shared<const Model>(with_context(
      input, [&] { return apply_recipe(cut, with_names(file.model, options.names), {threads}); }));
  std::vector<System> systems;
  for (const std::string& path : options.data) {
    for (const std::string& name : find_systems(path)) {
      protect(name, report.output);
      systems.push_back(read_system_for(*before, name));
    }
  }
  AtomicFile output(report.output);

  const auto after = std::make_shared<const Model>(
      with_context(input, [&] { return apply_recipe(recipe, *before, {threads}); }));
  const std::string bytes = with_context(input, [&] { return write_dps(*after); });
  report.bytes_before = file.bytes;
  report.bytes_after = bytes.size();
  report.changed = *after != file.model || file.format != "dps";
  if (report.changed) protect(input, report.output);
  report.comparison = compare(before, after, std::move(systems), threads);
  warn_of_surprises(report, options.tables);

  report.written = !same_file(input, report.output);
  if (report.written) {
    output.write(bytes);
    output.commit();
  }
  return report;
}

}  // namespace dpsinter
