#include "compress/compress_file.h"

#include "compress/algorithms/cast.h"
#include "compress/algorithms/keep_elements.h"
#include "compress/algorithms/tabulate.h"
#include "compress/private_paths.h"
#include "compress/ruin.h"
#include "compress/search/frames.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/threads.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "measure/matching.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter {

namespace {

// Plain `compress` must keep the forces within this RMS change in eV/Å, or this fraction of larger
// forces.
constexpr double notable_force_error = 1e-3;

void require_same_forces(const CompressReport& report, const TableOptions& tables) {
  const Comparison& comparison = report.comparison;
  const double error = comparison.after.from_original.force.rmse();
  if (error <= notable_force_error * std::max(comparison.rms_force, 1.0)) return;
  const char* remedy = tables.step > 0                     ? "leave out --step"
                       : tables.precision < DType::float64 ? "use --precision float64"
                                                           : "use the model uncompressed";
  fail("{}: compression changes its forces by {:.1e} eV/Å RMS. For less, {}; {}",
       report.input.string(), error, remedy, allow_large_error_hint);
}

void warn_of_rounded_weights(const CompressReport& report) {
  const Comparison& comparison = report.comparison;
  if (comparison.after.precision > comparison.before.precision) {
    log_warning(
        "{}: its weights are already rounded, and float64 does not undo that; start from a "
        "float64 model if there is one",
        report.input.string());
  }
}

// `systems` becomes the frames that the plan has not seen.
Model follow_plan(const CompressOptions& options, const std::shared_ptr<const Model>& model,
                  std::vector<System>& systems) {
  const Plan& plan = options.plan.value();
  PlanInputs inputs = inputs_of(options);
  if (options.teacher && !plan.trains())
    log_warning("the recipe does not train, so the teacher only labels frames; add distil");
  if (systems.empty()) return run_plan(plan, *model, inputs);
  const Sampling sampling = sampling_with(model, systems, options.temperature, inputs.threads);
  search::FrameSets frames = search::divide(systems, options.structures, sampling);
  inputs.systems = std::move(frames.learning);
  systems = std::move(frames.held_out);
  if (!plan.trains()) return run_plan(plan, *model, inputs);

  inputs.systems.insert(inputs.systems.end(), frames.tuning.begin(), frames.tuning.end());
  inputs.teacher = teacher_for(plan, *model, inputs);
  if (!inputs.teacher) {
    std::erase_if(inputs.systems, is_sampled);
    return run_plan(plan, *model, inputs);
  }
  const std::size_t atoms = train::extra_atoms_for(plan.schedule.value_or(Schedule()).steps);
  if (frames.sampled) {
    System more = sampling.sample(inputs.systems, atoms, 4);
    inputs.systems.push_back(std::move(more));
  }
  inputs.squeezed = sampling.squeeze(inputs.systems, atoms);
  return run_plan(plan, *model, inputs);
}

// The same, but it refuses a result that is ruined on any of the systems.
Model follow_and_check(const CompressOptions& options, const std::shared_ptr<const Model>& model,
                       std::vector<System>& systems) {
  const PlanInputs inputs = inputs_of(options);
  RuinCheck check{model, thinned(systems, ruin_check_atoms), false, inputs.threads};
  Model result = follow_plan(options, model, systems);
  if (options.allow_large_error) return result;
  for (const System& system : thinned(systems, ruin_check_atoms)) {
    if (is_sampled(system)) check.systems.push_back(system);
  }
  const Plan& plan = options.plan.value();
  check.trained_on_labels = plan.trains();
  if (const auto teacher = plan.trains() ? teacher_for(plan, *model, inputs) : nullptr) {
    for (System& system : check.systems) teacher->label(system);
  }
  require_unruined(result, check);
  return result;
}

}  // namespace

Model plainly_compressed(Model model, const TableOptions& tables, int threads) {
  return apply_recipe({make_tabulate(tables), make_cast(tables.precision)}, std::move(model),
                      {threads});
}

PlanInputs inputs_of(const CompressOptions& options) {
  return {{},
          options.teacher,
          options.tables,
          options.threads > 0 ? options.threads : default_thread_count(),
          {.should_stop = options.should_stop}};
}

Source open_source(const CompressOptions& options) {
  Recipe cut;
  if (!options.type_map.empty()) cut.push_back(make_keep_elements(options.type_map));
  Source source{.input = find_model(options.input),
                .output = dps_output(options.output),
                .threads = inputs_of(options).threads};
  source.file = open_model(source.input);
  source.model = std::make_shared<const Model>(with_context(source.input, [&] {
    return apply_recipe(cut, with_names(source.file.model, options.names), {source.threads});
  }));
  source.systems = read_systems_for(*source.model, options.data);
  for (const System& system : source.systems) protect(system.name, source.output);
  return source;
}

CompressReport compress_file(const CompressOptions& options) {
  Source source = open_source(options);
  const std::string& input = source.input;
  const std::shared_ptr<const Model>& before = source.model;
  CompressReport report{.input = input, .output = source.output};
  if (options.plan) protect(input, report.output);
  AtomicFile output(report.output);

  const auto after = std::make_shared<const Model>(with_context(input, [&] {
    return options.plan ? follow_and_check(options, before, source.systems)
                        : plainly_compressed(*before, options.tables, source.threads);
  }));
  const std::string bytes = with_context(input, [&] { return write_dps(without_paths(*after)); });
  report.bytes_before = source.file.bytes;
  report.bytes_after = bytes.size();
  report.changed = *after != source.file.model || source.file.format != "dps";
  if (report.changed) protect(input, report.output);
  const auto plain = options.plan ? std::make_shared<const Model>(plainly_compressed(
                                        *before, {.precision = DType::float32}, source.threads))
                                  : nullptr;
  report.comparison = compare(before, after, std::move(source.systems), source.threads, plain);
  report.held_out = options.plan && !options.data.empty();
  if (!options.plan) {
    if (!options.allow_large_error) require_same_forces(report, options.tables);
    warn_of_rounded_weights(report);
  }

  report.written = !same_file(input, report.output);
  if (report.written) {
    output.write(bytes);
    output.commit();
  }
  return report;
}

}  // namespace dpsinter
