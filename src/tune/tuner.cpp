#include "tune/tuner.h"

#include <algorithm>
#include <numeric>

#include "compress/comparison.h"
#include "compress/make_model.h"
#include "compress/private_paths.h"
#include "compress/search/ladders.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/progress.h"
#include "formats/outputs.h"
#include "tune/reduction.h"
#include "tune/report.h"
#include "tune/sampler.h"
#include "tune/work.h"

namespace dpsinter::tune {
namespace {

// Until the first sample, work is counted as if each atom had this many neighbours.
constexpr double usual_neighbors = 60;
// The first search waits for this many samples, and for this many centres in them.
constexpr std::size_t least_samples = 3;
constexpr double least_sampled_centres = 1500;
// Gathering a sample and finding its neighbours take this work for each atom, on every rank.
constexpr double work_per_sampled_atom = 1000;
// float32 stands in for the original if its own error is under this share of the budget.
constexpr double float32_share = 0.2;
// At this share of the budget the run tunes again, so that it need not go back to the original.
constexpr double alarming_share = 0.92;
// A check is urgent once the share of atoms on the original has moved by this much.
constexpr double notable_change = 0.05;

std::shared_ptr<const Model> original_of(const Model& model) {
  return model.guard ? model.guard->original : std::make_shared<const Model>(model);
}

// The search for neighbours is left out, because a sample's costs more than a host's.
double cpu_seconds(const Evaluator& evaluator) {
  const Profile profile = evaluator.profile();
  return std::reduce(profile.seconds.begin(), profile.seconds.end()) - profile[Stage::search];
}

void require_outputs(Settings& settings, const ModelFile& file, const std::string& path) {
  if (!settings.save.empty()) {
    settings.save = dps_output(settings.save);
    if (!file.model.guard && same_file(settings.save, path))
      fail("{}: saving would replace the original; give another name", settings.save);
  }
  if (!settings.report.empty()) require_output(settings.report, Output::report);
  for (const std::string& output : {settings.save, settings.report}) {
    if (!output.empty()) const AtomicFile writable(output);
  }
}

}  // namespace

Tuner::Tuner(const ModelFile& file, std::string path, const EngineOptions& options,
             Settings settings)
    : Evaluator(original_of(file.model)),
      path_(std::move(path)),
      settings_(std::move(settings)),
      options_(options),
      original_model_(shared_model()) {
  if (!(settings_.max_force_error > 0 && std::isfinite(settings_.max_force_error)))
    fail("max_force_error is {}, expected a number above 0, in eV/Å", settings_.max_force_error);
  if (options.engine != Engine::cpu) fail("max_force_error works only with the cpu engine");
  record_.budget = budget_ = budget_of({.max_force_error = settings_.max_force_error});
  newest_.neighbors = usual_neighbors;
  original_ = quiet_evaluator(original_model_, options_);
  untuned_precision_ = original_->info().precision;
  may_narrow_ = !options.precision && untuned_precision_ == DType::float64;
  if (settings_.ranks.is_first()) {
    require_outputs(settings_, file, path_);
    if (!settings_.report.empty()) provenance_ = provenance_of({}, path_, "");
  }
  store_ = with_context(path_, [&] { return SampleStore(file.samples, model()); });
  if (!file.model.guard) return;
  guarded_ = std::make_shared<const Model>(file.model);
  may_narrow_ = needs_search_ = false;
  if (with_context(path_, [&] { return recorded_budget(file.model); }).value_or(HUGE_VAL) <=
      budget_.force)
    reduced_ = quiet_evaluator(guarded_, options_);
}

void Tuner::run(const Job& job, Result& result) {
  Evaluator& evaluator = job.request.descriptor ? *original_ : running();
  result.guard_weights.assign(job.frame.size(), 0);
  const double before = cpu_seconds(evaluator);
  run_on(evaluator, job, result);
  seconds_ += cpu_seconds(evaluator) - before;

  novel_atoms_ = 0;
  last_centres_ = job.search.centres().size();
  for (const std::uint32_t centre : job.search.centres()) {
    const Site& site = job.search.sites()[centre];
    double& weight = result.guard_weights[site.atom];
    if (!evaluator.model().guard) weight = 1;
    // Each novel atom is as likely as any other to be the one that is kept.
    if (weight > 0 && Random({guard_use().atoms, centre}).next() % ++novel_atoms_ == 0)
      novel_place_ = site.position;
  }
}

double Tuner::work_of(const Evaluator& evaluator) const {
  return atom_work(evaluator.model(), newest_.neighbors, evaluator.info().precision);
}

double Tuner::cores() const {
  return static_cast<double>(settings_.ranks.count) * original_->info().threads;
}

void Tuner::count_steps() {
  const GuardUse before = std::exchange(counted_, guard_use());
  std::array counts = {static_cast<double>(counted_.atoms - before.atoms),
                       static_cast<double>(counted_.on_original - before.on_original),
                       static_cast<double>(last_centres_), std::exchange(seconds_, 0)};
  settings_.ranks.sum(counts);
  const auto [atom_steps, on_original, atoms, seconds] = counts;
  const Stretch stretch{
      atom_steps, on_original, seconds,
      original_seconds_per_atom_ > 0 ? atom_steps * original_seconds_per_atom_ : seconds};
  tally_.add(stretch, errors_);
  record_.total.add(stretch, errors_);
  if (atom_steps > 0) now_ = {atoms, stretch.share_on_original()};

  const double waste = on_original * work_of(*original_) / cores();
  ledger_.add({.work = waste + (reduced_ ? atom_steps * work_of(*reduced_) / cores() : 0),
               .waste = waste,
               .untuned = atom_steps * atom_work(model(), newest_.neighbors, untuned_precision_) /
                          cores()});
}

void Tuner::advance(const Frame& own, std::int64_t step) {
  validate(own.cell);
  step_ = step;
  count_steps();
  const Stopwatch clock;
  // Whatever fails in there fails on all ranks alike, and the original is always right.
  try {
    decide(own);
  } catch (const Error& error) {
    if (reduced_) switch_to(nullptr, {}, "a check could not be made");
    stop(error.what());
  }
  seconds_ += clock.seconds() * original_->info().threads;
}

void Tuner::decide(const Frame& own) {
  if (now_.atoms == 0 || (stopped_ && !reduced_)) return;
  if (check_is_due()) check(own);
  if (const std::optional<Effort> effort = effort_due()) tune(own, *effort);
}

bool Tuner::sample(const Frame& own, bool around_novel_atom) {
  const Ranks& ranks = settings_.ranks;
  const std::optional<Vec3> anchor =
      around_novel_atom ? draw_place(novel_place_, novel_atoms_, ranks, random_) : std::nullopt;
  Sample taken = take_sample(own, model(), anchor, ranks, random_);
  if (taken.frame.centre_count() == 0) return false;
  double seconds = -cpu_seconds(*original_);
  taken.frame.labels = as_labels(compute_together(*original_, taken.frame, ranks));
  seconds += cpu_seconds(*original_);
  ranks.sum({&seconds, 1});
  original_seconds_per_atom_ = seconds / static_cast<double>(taken.frame.centre_count());
  taken.count_neighbors(model().rcut());
  newest_ = std::move(taken);
  sampled_ = now_;
  ++samples_taken_;
  if (reduced_) errors_ = measure(*reduced_);
  if (ranks.is_first()) unstored_.push_back(newest_);
  return true;
}

}  // namespace dpsinter::tune
