#include "compress/run_plan.h"

#include <algorithm>
#include <sstream>

#include "compress/algorithms/cast.h"
#include "compress/algorithms/tabulate.h"
#include "compress/calibration.h"
#include "compress/export/export_model.h"
#include "compress/ruin.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/threads.h"
#include "formats/dps/dps.h"
#include "formats/model_paths.h"
#include "formats/outputs.h"
#include "program/lower.h"
#include "systems/read_system.h"

namespace dpsinter {
namespace {

Objective objective_of(const Plan& plan, Objective objective, int threads) {
  for (const auto& algorithm : plan.recipe)
    with_context(algorithm->step().algorithm, [&] { algorithm->loss(objective, {threads}); });
  return objective;
}

Callbacks callbacks_of(const Plan& plan) {
  Callbacks all;
  for (const auto& algorithm : plan.recipe) {
    for (auto& callback : algorithm->callbacks()) all.push_back(std::move(callback));
  }
  return all;
}

std::unique_ptr<Calibration> calibration_of(const Plan& plan, const PlanInputs& inputs) {
  if (inputs.systems.empty()) return nullptr;
  return std::make_unique<Calibration>(
      inputs.systems, inputs.teacher, inputs.threads, inputs.squeezed,
      plan.guard_reach ? Calibration::Use::guarded : Calibration::Use::alone);
}

Model apply_and_warn(const Plan& plan, Model model, const AlgorithmContext& context) {
  for (const auto& algorithm : plan.recipe) {
    const std::vector<Step> before = model.history;
    model = apply_recipe({algorithm}, std::move(model), context);
    const std::string name = algorithm->step().algorithm;
    if (model.history == before && name != "cast" && name != "tabulate" && !plan.trains())
      log_warning("{} changed nothing: it does not fit this model, or would not shrink it", name);
  }
  return model;
}

// The plan's own cast and tables stand.
Model finished(const Plan& plan, Model model, const PlanInputs& inputs) {
  const auto is_cast = [](const auto& one) { return one->step().algorithm == "cast"; };
  TableOptions tables = inputs.tables;
  Recipe rest;
  if (std::ranges::any_of(plan.recipe, is_cast)) {
    tables.precision = std::max(model.precision(), DType::float32);
  } else if (tables.precision < model.precision()) {
    rest.push_back(make_cast(tables.precision));
  }
  const auto lacks_tables = [](const Block& block) { return !has_tables(block); };
  if (std::ranges::any_of(model.blocks, lacks_tables)) rest.push_back(make_tabulate(tables));
  return apply_recipe(rest, std::move(model), {inputs.threads});
}

Model converted(const Plan& plan, Model model, const train::State* checkpoint,
                const PlanInputs& inputs) {
  const auto calibration = calibration_of(plan, inputs);
  const AlgorithmContext context{inputs.threads, calibration.get(), plan.target};
  return convert_recipe(plan.recipe, std::move(model), checkpoint, context);
}

void log_report(const Exported& exported) {
  std::istringstream lines(to_text(exported));
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) log_info("{}", line);
  }
}

// Before any training, so that none is spent on a model that will be refused.
void require_exportable(const Plan& plan, const Model& model) {
  if (plan.target == Target::ascend || export_format(plan.export_path) != ExportFormat::dps)
    program::require_covered(model);
}

std::filesystem::path checked_export_path(const Plan& plan, const train::Job& job) {
  std::filesystem::path path = plan.export_path;
  if (const ExportFormat format = export_format(path); format == ExportFormat::dps) {
    path = dps_output(path);
  } else {
    require_output(path, format == ExportFormat::onnx ? Output::onnx : Output::mindir);
  }
  protect(job.settings.file, path);
  if (!job.start.file.empty()) protect(find_model(job.start.file), path);
  return path;
}

// What the export at the end of a run takes from its start.
struct ExportInputs {
  PlanInputs plan;
  bool allow_large_error = false;
  bool began_with_model = false;
  std::shared_ptr<const Model> original;  // The model before the recipe. Null after a restart.
};

// Checks the result of a run, and exports it if the plan does.
class Export final : public train::Callback {
 public:
  Export(Plan plan, Callbacks earlier, std::shared_ptr<ExportInputs> inputs)
      : plan_(std::move(plan)), earlier_(std::move(earlier)), inputs_(std::move(inputs)) {}

  void on_end(const Model& model) override {
    if (plan_.export_path.empty()) return check(model, model);
    with_context(plan_.export_path.string(), [&] { write(model); });
    log_info("exported {}", plan_.export_path.string());
  }

 private:
  void write(const Model& trained) const {
    train::State state;
    for (const auto& callback : earlier_) callback->save(state);
    PlanInputs& inputs = inputs_->plan;
    inputs.tables.precision = std::max(trained.precision(), DType::float32);
    const ExportSettings settings{export_format(plan_.export_path), plan_.target == Target::ascend,
                                  plan_.export_max_atoms, inputs.threads,
                                  inputs_->allow_large_error};
    if (settings.format == ExportFormat::dps) {
      const Model result = deploy(plan_, trained, &state, inputs);
      check(trained, result);
      write_file(plan_.export_path, write_dps(result));
      return;
    }
    Model result = converted(plan_, trained, &state, inputs);
    check(trained, result);
    const Exported exported = export_model(std::move(result), inputs.systems, settings);
    write_file(plan_.export_path, exported.bytes);
    log_report(exported);
  }

  // Neither the conversion nor the recipe as a whole may have ruined the model.
  void check(const Model& trained, const Model& result) const {
    if (inputs_->allow_large_error) return;
    RuinCheck check{
        .original = std::make_shared<const Model>(trained),
        .systems = inputs_->plan.systems,
        .threads = inputs_->plan.threads,
        .way_on = "the checkpoint is saved, and a restart with --allow-large-error accepts it"};
    require_unruined(result, check);
    if (!inputs_->began_with_model) return;
    check.original = inputs_->original;
    check.trained_on_labels = true;
    require_unruined(result, check);
  }

  Plan plan_;
  Callbacks earlier_;
  std::shared_ptr<ExportInputs> inputs_;
};

}  // namespace

std::shared_ptr<train::LabelSource> teacher_for(const Plan& plan, const Model& model,
                                                const PlanInputs& inputs) {
  if (inputs.teacher) return inputs.teacher;
  const Objective objective = objective_of(
      plan, {.terms = distillation_terms(), .distils = !plan.own_labels}, inputs.threads);
  if (objective.teacher || !objective.distils) return objective.teacher;
  return teacher_from(model, inputs.threads);
}

Model run_plan(const Plan& plan, Model model, const PlanInputs& inputs) {
  PlanInputs own = inputs;
  own.teacher = teacher_for(plan, model, inputs);
  const auto calibration = calibration_of(plan, own);
  const AlgorithmContext context{own.threads, calibration.get(), plan.target};
  if (plan.trains() && !calibration) fail("the recipe trains, so it needs frames; add --data");
  model = apply_and_warn(plan, std::move(model), context);
  if (plan.target == Target::ascend) program::require_covered(model);
  if (!plan.trains()) return deploy(plan, std::move(model), nullptr, own);

  const Objective objective = objective_of(
      plan, {.terms = distillation_terms(), .distils = own.teacher != nullptr}, own.threads);
  label_for_training(own.systems, model, own.teacher.get());
  // A guard gives dimers and squeezed pairs to the original, so learning them only costs accuracy.
  const train::Lessons lessons(own.systems, model, plan.guard_reach ? nullptr : own.teacher.get(),
                               own.squeezed);
  Retrained trained = retrain(std::move(model), lessons, objective, callbacks_of(plan),
                              plan.schedule.value_or(Schedule()), own.threads, own.control);
  return deploy(plan, std::move(trained.model), &trained.state, own);
}

Model deploy(const Plan& plan, Model model, const train::State* checkpoint,
             const PlanInputs& inputs) {
  refuse_guard(model, "a recipe");
  model = converted(plan, std::move(model), checkpoint, inputs);
  if (plan.target == Target::ascend) {
    Exported mixed = try_export(std::move(model), inputs.systems,
                                {ExportFormat::dps, true, std::nullopt, inputs.threads});
    log_report(mixed);
    model = std::move(mixed.model);
  }
  return finished(plan, std::move(model), inputs);
}

void attach(const TrainingRecipe& recipe, bool allow_large_error, train::Job& job) {
  const train::ModelSettings& asked = job.settings.model;
  if (!job.settings.tasks.empty() || asked.modifier || asked.fitting.kind != Head::Kind::energy)
    fail("{}: a recipe trains only one short-range energy; compress this model after freezing it",
         job.settings.file);
  Plan plan = recipe.plan;
  job.recipe = recipe.to_text();
  const int threads = job.threads > 0 ? job.threads : default_thread_count();
  const bool restarts = job.start.way == train::Start::Way::restart;
  if (plan.schedule)
    log_warning("the recipe's \"training\" is for compress; {} sets this run", job.settings.file);
  if (plan.guard_reach) log_warning("only compress makes a guard, so this run's result has none");
  const Objective objective = objective_of(plan, {.terms = job.settings.loss}, threads);
  if (objective.distils || !objective.penalties.empty()) job.loss = loss_for(objective);
  job.labels = objective.teacher;
  if (objective.distils && !job.labels)
    job.labels = teacher_from(recipe.load_first_model(), threads);

  const auto inputs = std::make_shared<ExportInputs>(
      ExportInputs{{.threads = threads}, allow_large_error, !recipe.first_model.empty()});
  job.prepare = [plan, inputs, restarts, threads](Model model, const Systems& data,
                                                  const System& squeezed) {
    if (!plan.export_path.empty()) const AtomicFile writable(plan.export_path);
    Calibration calibration(data, nullptr, threads, squeezed);
    inputs->plan.systems = {calibration.sample()};
    if (!restarts) {
      inputs->original = std::make_shared<const Model>(model);
      model = apply_recipe(plan.recipe, std::move(model), {threads, &calibration, plan.target});
    }
    require_exportable(plan, model);
    return model;
  };
  job.callbacks = callbacks_of(plan);
  if (!plan.export_path.empty())
    job.export_file = plan.export_path = checked_export_path(plan, job);
  job.callbacks.push_back(std::make_shared<Export>(plan, job.callbacks, inputs));
}

}  // namespace dpsinter
