#include "compress/make_model.h"

#include "compress/algorithms/cast.h"
#include "compress/algorithms/tabulate.h"
#include "compress/guard_fitter.h"
#include "compress/halves.h"
#include "compress/private_paths.h"
#include "compress/ruin.h"
#include "compress/run_plan.h"
#include "compress/search/frames.h"
#include "core/error.h"
#include "core/log.h"
#include "formats/dps/dps.h"
#include "model/select_types.h"
#include "systems/read_system.h"

namespace dpsinter {
namespace {

// Plain `compress` must keep the forces within this RMS change in eV/Å, or this fraction of larger
// forces.
constexpr double notable_force_error = 1e-3;
// A calculator can take a second for a call, and each squeezed frame takes twenty calls.
constexpr std::size_t most_frames_squeezed_by_calculator = 240;

std::size_t most_atoms_squeezed_by_calculator(const Systems& starts) {
  Systems some = thinned(starts, 1000);
  for (System& system : some) {
    for (Frame& frame : system.frames) frame = roomy(frame);
  }
  return most_frames_squeezed_by_calculator * count_atoms(some) / count_frames(some);
}

// Gives a plan that trains its teacher, and all the frames that are not held out.
void prepare_training(const CompressOptions& options, const Model& model, const Sampling& sampling,
                      const search::FrameSets& frames, PlanInputs& inputs) {
  const Plan& plan = options.plan.value();
  inputs.systems.insert(inputs.systems.end(), frames.tuning.begin(), frames.tuning.end());
  inputs.teacher = teacher_for(plan, model, inputs);
  if (!inputs.teacher) {
    std::erase_if(inputs.systems, is_sampled);
    return;
  }
  std::size_t atoms = train::extra_atoms_for(plan.schedule.value_or(Schedule()).steps);
  if (options.task == Task::distil) {
    atoms = std::min(atoms, most_atoms_squeezed_by_calculator(inputs.systems));
  } else if (frames.sampled) {
    System more = sampling.sample(inputs.systems, atoms, 4);
    inputs.systems.push_back(std::move(more));
  }
  if (!plan.guard_reach) inputs.squeezed = sampling.squeeze(inputs.systems, atoms);
}

Model guarded(Model reduced, const Model& original, const PlanInputs& inputs) {
  TableOptions tables = inputs.tables;
  tables.precision = std::max(reduced.precision(), DType::float32);
  Calibration calibration(inputs.systems, nullptr, inputs.threads);
  const auto plain =
      std::make_shared<const Model>(plainly_compressed(original, tables, inputs.threads));
  return GuardFitter(calibration, plain, inputs.threads).guard(std::move(reduced));
}

MadeModel follow_plan(const CompressOptions& options, const Inputs& inputs) {
  const Plan& plan = options.plan.value();
  if (options.teacher && plan.guard_reach)
    fail("guard needs the input's own labels, so it cannot go with another teacher");
  if (options.teacher && !plan.trains())
    log_warning("the recipe does not train, so the teacher only labels frames; add distil");
  PlanInputs given{.teacher = options.teacher,
                   .tables = options.tables,
                   .threads = inputs.threads,
                   .control = inputs.control};
  MadeModel made;
  if (!inputs.systems.empty()) {
    const Sampling sampling = sampling_of(options, inputs);
    search::FrameSets frames = search::divide(inputs.systems, options.structures, sampling);
    given.systems = std::move(frames.learning);
    made.unseen = std::move(frames.held_out);
    if (plan.trains()) prepare_training(options, *inputs.model, sampling, frames, given);
  }
  Model model = run_plan(plan, *inputs.model, given);
  if (plan.guard_reach)
    model = with_reach(guarded(std::move(model), *inputs.model, given), *plan.guard_reach);
  made.model = std::make_shared<const Model>(std::move(model));
  if (plan.trains()) made.teacher = given.teacher;
  return made;
}

// The check covers every system that was given, and the runs that were held out.
void require_unruined_by_plan(const MadeModel& made, const CompressOptions& options,
                              const Inputs& inputs) {
  RuinCheck check{inputs.model, thinned(inputs.systems, ruin_check_atoms), options.recipe_trains(),
                  inputs.threads};
  for (const System& system : thinned(made.unseen, ruin_check_atoms)) {
    if (is_sampled(system)) check.systems.push_back(system);
  }
  if (made.teacher) {
    for (System& system : check.systems) made.teacher->label(system);
  }
  require_unruined(*made.model, check);
}

void require_same_forces(const Comparison& comparison, const TableOptions& tables) {
  const double error = comparison.rms_error();
  if (error <= notable_force_error * std::max(comparison.rms, comparison.of_values ? 0.0 : 1.0))
    return;
  const char* remedy = tables.step > 0                     ? "leave out --step"
                       : tables.precision < DType::float64 ? "use --precision float64"
                                                           : "use the model uncompressed";
  fail("compression changes its {} by {:.1e} {}RMS. For less, {}; {}",
       comparison.of_values ? "values" : "forces", error, comparison.of_values ? "" : "eV/Å ",
       remedy, allow_large_error_hint);
}

Comparison compare_planned(const MadeModel& made, const Inputs& inputs) {
  const auto plain = std::make_shared<const Model>(
      plainly_compressed(*inputs.model, {.precision = DType::float32}, inputs.threads));
  return compare(inputs.model, made.model, made.unseen, inputs.threads, plain);
}

Comparison compare_plain(const MadeModel& made, const CompressOptions& options,
                         const Inputs& inputs) {
  const Comparison comparison = compare(inputs.model, made.model, inputs.systems, inputs.threads);
  if (!options.allow_large_error)
    with_context(inputs.input, [&] { require_same_forces(comparison, options.tables); });
  if (inputs.both_halves && !options.allow_large_error) {
    const auto centres = inputs.both_halves->long_range.value().centres;
    const auto compressed =
        std::make_shared<const Model>(plainly_compressed(*centres, options.tables, inputs.threads));
    with_context(inputs.input + ": its Wannier model", [&] {
      require_same_forces(compare(centres, compressed, inputs.systems, inputs.threads),
                          options.tables);
    });
  }
  if (comparison.after.precision > comparison.before.precision) {
    log_warning(
        "{}: its weights are already rounded, and float64 does not undo that; start from a "
        "float64 model if there is one",
        inputs.input);
  }
  return comparison;
}

void deliver_compressed(const MadeModel& made, const CompressOptions& options, const Inputs& inputs,
                        Outputs& outputs, Report& report) {
  const std::string bytes = with_context(inputs.input, [&] {
    if (options.plan && !options.allow_large_error) require_unruined_by_plan(made, options, inputs);
    return encode_result(*made.model, inputs, options.tables);
  });
  const bool changed = *made.model != inputs.file.model || inputs.file.format != "dps";
  if (changed) protect(inputs.input, inputs.output);
  report.evidence = Compression{.bytes_before = inputs.file.bytes,
                                .bytes_after = bytes.size(),
                                .changed = changed,
                                .held_out = options.plan && !inputs.systems.empty(),
                                .comparison = options.plan ? compare_planned(made, inputs)
                                                           : compare_plain(made, options, inputs)};
  report.written = !same_file(inputs.input, inputs.output);
  if (report.written) outputs.write_model(bytes);
}

void deliver_student(const MadeModel& made, const CompressOptions& options, const Inputs& inputs,
                     Outputs& outputs, Report& report) {
  const auto evaluator = make_evaluator(made.model, {.threads = inputs.threads});
  Systems labelled = made.unseen;
  Distillation distillation{.frames = count_frames(labelled)};
  for (System& system : labelled) {
    made.teacher->label(system);
    for (const Frame& frame : system.frames)
      distillation.errors.add(frame, frame.labels, evaluator->compute(frame));
  }
  if (!options.allow_large_error)
    require_unruined(*made.model, {.systems = labelled, .threads = inputs.threads});
  outputs.write_model(write_dps(*made.model));
  report.evidence = distillation;
  report.written = true;
}

Model with_all_types(Model model, const Inputs& inputs, const TableOptions& tables) {
  Model whole = plainly_compressed(*inputs.whole, tables, inputs.threads);
  if (model.guard)
    return restore_types(std::move(model), inputs.present,
                         std::make_shared<const Model>(std::move(whole)));
  // A search found nothing to remove. Only its own step, which is the last, applies to all types.
  whole.history.push_back(model.history.back());
  return whole;
}

}  // namespace

Model plainly_compressed(Model model, const TableOptions& tables, int threads) {
  if (auto& part = model.long_range)
    part->centres =
        std::make_shared<const Model>(plainly_compressed(*part->centres, tables, threads));
  return with_original_changed(std::move(model), [&](Model part) {
    return apply_recipe({make_tabulate(tables), make_cast(tables.precision)}, std::move(part),
                        {threads});
  });
}

std::string encode_result(Model model, const Inputs& inputs, const TableOptions& tables) {
  TableOptions own = tables;
  own.precision = std::max(model.precision(), DType::float32);
  if (inputs.whole) model = with_all_types(std::move(model), inputs, own);
  if (inputs.both_halves) {
    model = join_halves(std::move(model), *inputs.both_halves, [&](const Model& other) {
      return plainly_compressed(other, own, inputs.threads);
    });
  }
  return write_dps(without_paths(std::move(model)));
}

MadeModel make_model(const CompressOptions& options, const Inputs& inputs) {
  if (options.task == Task::distil) return follow_plan(options, inputs);
  return with_context(inputs.input, [&] {
    if (options.plan) return follow_plan(options, inputs);
    return MadeModel{std::make_shared<const Model>(
        plainly_compressed(*inputs.model, options.tables, inputs.threads))};
  });
}

void deliver(const MadeModel& made, const CompressOptions& options, const Inputs& inputs,
             Outputs& outputs, Report& report) {
  if (options.task == Task::distil) return deliver_student(made, options, inputs, outputs, report);
  deliver_compressed(made, options, inputs, outputs, report);
}

}  // namespace dpsinter
