#include "tune/tuner.h"

#include <algorithm>
#include <numeric>

#include "compress/comparison.h"
#include "compress/make_model.h"
#include "compress/search/ladders.h"
#include "core/error.h"
#include "core/progress.h"
#include "tune/reduction.h"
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
// A run that starts in float32 has nothing to measure that against. Its error is up to 1e-5 eV/Å.
constexpr double least_float32_budget = 1e-5 / float32_share;
// A budget near the size of the forces themselves was surely meant in meV/Å.
constexpr double largest_budget = 0.2;
// A saved model's budget may come back this much smaller through a change of units.
constexpr double budget_rounding = 1.01;
// At this share of the budget the run tunes again, so that it need not go back to the original.
constexpr double alarming_share = 0.75;
// A check is urgent once the errors take the first share of the budget, or the share of atoms on
// the original has moved by the second.
constexpr double watched_share = 0.5;
constexpr double notable_change = 0.05;

std::shared_ptr<const Model> shared_original(const Model& model) {
  require_energy(model);
  if (model.long_range)
    fail("a long-range model cannot tune itself; use compress --max-force-error");
  return model.guard ? model.guard->original : std::make_shared<const Model>(model);
}

// The search for neighbours is left out, because a sample's costs more than a host's.
double cpu_seconds(const Evaluator& evaluator) {
  const Profile profile = evaluator.profile();
  return std::reduce(profile.seconds.begin(), profile.seconds.end()) - profile[Stage::search];
}

Budget budget_for(double max_force_error, const EngineOptions& options) {
  if (!(max_force_error > 0 && std::isfinite(max_force_error)))
    fail("max_force_error is {}, expected a number above 0, in eV/Å", max_force_error);
  if (max_force_error > largest_budget) {
    fail("max_force_error is {:g} eV/Å, expected at most {:g}; 1 meV/Å is 0.001 eV/Å",
         max_force_error, largest_budget);
  }
  if (options.engine != Engine::cpu) fail("max_force_error works only with the cpu engine");
  return budget_of({.max_force_error = max_force_error});
}

}  // namespace

Tuner::Tuner(const ModelFile& file, const std::string& path, const EngineOptions& options,
             const Settings& settings)
    : Evaluator(shared_original(file.model)),
      ranks_(settings.ranks),
      options_(options),
      budget_(budget_for(settings.max_force_error, options)),
      journal_(file, path, settings, budget_) {
  newest_.neighbors = usual_neighbors;
  original_ = quiet_evaluator(shared_model(), options_);
  untuned_precision_ = original_->info().precision;
  if (untuned_precision_ == DType::float32 && budget_.force < least_float32_budget) {
    fail(
        "{}: max_force_error is {:g} eV/Å, but float32 can meet no less than {:g}; use the "
        "original in float64",
        path, budget_.force, least_float32_budget);
  }
  may_narrow_ = !options.precision && untuned_precision_ == DType::float64;
  store_ = with_context(path, [&] { return SampleStore(file.samples, model()); });
  if (!file.model.guard) return;
  guarded_ = std::make_shared<const Model>(file.model);
  may_narrow_ = needs_search_ = false;
  const std::optional<double> made_for =
      with_context(path, [&] { return recorded_budget(file.model); });
  if (made_for && *made_for <= budget_rounding * budget_.force) {
    reduced_ = quiet_evaluator(guarded_, options_);
  } else {
    journal_.inform(
        "the run starts on the original, because the model was not made for this budget");
  }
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

double Tuner::present_work() const {
  if (!reduced_) return work_of(*original_);
  return work_of(*reduced_) + now_.share_on_original * work_of(*original_);
}

void Tuner::count_steps(bool in_dynamics) {
  const GuardUse before = std::exchange(counted_, guard_use());
  std::array counts = {static_cast<double>(counted_.atoms - before.atoms),
                       static_cast<double>(counted_.on_original - before.on_original),
                       static_cast<double>(last_centres_), std::exchange(seconds_, 0),
                       static_cast<double>(original_->info().threads)};
  ranks_.sum(counts);
  const auto [atom_steps, on_original, atoms, seconds, cores] = counts;
  cores_ = cores;
  const Stretch stretch{
      atom_steps, on_original, seconds,
      original_seconds_per_atom_ > 0 ? atom_steps * original_seconds_per_atom_ : seconds};
  // A model from a file has no measured error before its first check. Outside dynamics the atoms
  // may be unlike those of the last check.
  const bool is_measured = !reduced_ || (in_dynamics && samples_taken_ > 0);
  journal_.add_steps(stretch, is_measured ? std::optional(errors_) : std::nullopt);
  if (atom_steps > 0) now_ = {atoms, stretch.share_on_original()};

  const double waste = on_original * work_of(*original_) / cores_;
  ledger_.add(
      {.work = waste + (reduced_ ? atom_steps * work_of(*reduced_) / cores_ : 0),
       .waste = waste,
       .untuned = atom_steps * atom_work(model(), newest_.neighbors, untuned_precision_) / cores_});
}

void Tuner::advance(const Frame& own, std::int64_t step) {
  validate(own.cell);
  step_ = step;
  step_is_sampled_ = false;
  run_has_dynamics_ = true;
  count_steps(/*in_dynamics=*/true);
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
  if (now_.atoms == 0 || stopped_) return;
  if (check_is_due()) {
    // The first check of a model from a file is part of starting, and must not delay the second.
    if (!reduced_ || samples_taken_ > 0) ledger_.add_check(sample_work());
    sample_and_check(own, /*around_novel_atom=*/false);
  }
  if (may_narrow_ && samples_taken_ > 0) narrow_precision();
  if (may_narrow_ || stopped_) return;
  if (const std::optional<Effort> effort = effort_due()) tune(own, *effort);
}

bool Tuner::sample_and_check(const Frame& own, bool around_novel_atom) {
  const std::optional<Vec3> anchor =
      around_novel_atom ? draw_place(novel_place_, novel_atoms_, ranks_, random_) : std::nullopt;
  Sample taken = take_sample(own, model(), anchor, ranks_, random_);
  if (taken.frame.centre_count() == 0) return false;
  // An engine's first step also packs its weights.
  if (reduced_ && samples_taken_ == 0) compute_together(*original_, taken.frame, ranks_);
  double seconds = -cpu_seconds(*original_);
  taken.frame.labels = as_labels(compute_together(*original_, taken.frame, ranks_));
  seconds += cpu_seconds(*original_);
  ranks_.sum({&seconds, 1});
  // One short time can be far too long on a busy machine, so the estimate rises only slowly.
  const double most = samples_taken_ > 0 ? 1.05 * original_seconds_per_atom_ : HUGE_VAL;
  original_seconds_per_atom_ =
      std::min(seconds / static_cast<double>(taken.frame.centre_count()), most);
  taken.count_neighbors(model().rcut());
  newest_ = std::move(taken);
  sampled_ = now_;
  ++samples_taken_;
  step_is_sampled_ = true;
  if (reduced_) check();
  on_first_rank([&] {
    if (store_.is_labelled()) store_.add(newest_);
  });
  return true;
}

SampleErrors Tuner::measure(Evaluator& evaluator) {
  const Result result = compute_together(evaluator, newest_.frame, ranks_);
  if (evaluator.model().guard) newest_.find_notable(result, budget_);
  return ranks_.from_first(errors_on(newest_, result));
}

double Tuner::sample_work() const {
  const bool first = samples_taken_ == 0;
  const double guess = std::min<double>(now_.atoms, most_atoms_whole);
  const double centres = first ? guess : static_cast<double>(newest_.frame.centre_count());
  const double atoms = first ? guess : static_cast<double>(newest_.frame.size());
  return work_per_sampled_atom * atoms +
         centres * (work_of(*original_) + (reduced_ ? work_of(*reduced_) : 0)) / cores_;
}

bool Tuner::check_is_due() const {
  // A model from a file has not been measured on this run at all.
  if (reduced_ && samples_taken_ == 0) return true;
  const bool urgent = !reduced_ || errors_.budget_used(budget_) > watched_share ||
                      now_.atoms != sampled_.atoms ||
                      now_.share_on_original > sampled_.share_on_original + notable_change;
  return ledger_.may_check(sample_work(), urgent);
}

void Tuner::record_check() {
  const auto compared = static_cast<std::size_t>(std::ranges::count(newest_.core, true));
  journal_.add_check({step_, compared, errors_, now_.share_on_original});
}

void Tuner::check() {
  errors_ = measure(*reduced_);
  record_check();
  if (errors_.budget_used(budget_) <= 1) return;
  ++failed_checks_;
  needs_search_ = guarded_has_failed_ = true;
  switch_to(nullptr, {},
            fmt::format("its error was {:.2f} times the budget", errors_.budget_used(budget_)));
}

bool Tuner::is_near_budget() const {
  return reduced_ && errors_.budget_used(budget_) > alarming_share;
}

void Tuner::narrow_precision() {
  const double work = setup_work(model()) + sample_work();
  if (!ledger_.may_tune(work)) return;
  ledger_.add_tuning(work);
  may_narrow_ = false;
  EngineOptions narrow = options_;
  narrow.precision = DType::float32;
  std::unique_ptr<Evaluator> evaluator = evaluator_on_all_ranks(shared_model(), narrow);
  const SampleErrors errors = measure(*evaluator);
  if (errors.budget_used(budget_) > float32_share)
    return stop("float32 alone takes too much of this budget");
  original_ = std::move(evaluator);
  options_ = narrow;
  float32_errors_ = errors;
  switch_to(nullptr, errors, "float32 is well within the budget");
}

double Tuner::work_for(Effort effort) const {
  const auto centres = static_cast<double>(newest_.frame.centre_count());
  return (is_sampled_whole() ? 1 : 2) * sample_work() +
         (effort == Effort::refit ? refit_work(*guarded_, centres, newest_.neighbors)
                                  : search_work(model(), centres, newest_.neighbors));
}

std::optional<Tuner::Effort> Tuner::effort_due() const {
  const auto centres = static_cast<double>(samples_taken_ * newest_.frame.centre_count());
  const bool has_enough = guarded_
                              ? samples_taken_ > 0
                              : samples_taken_ >= least_samples && centres >= least_sampled_centres;
  if (!has_enough) return std::nullopt;
  const Effort effort = needs_search_ || is_near_budget() ? Effort::search : Effort::refit;
  const double work = work_for(effort);
  const bool at_once = (is_near_budget() || !reduced_) && !ledger_.is_waiting();
  if ((at_once || ledger_.has_wasted(work)) && ledger_.may_tune(work)) return effort;
  return std::nullopt;
}

// Every rank reads the model from the first rank's bytes, so all have the same.
std::shared_ptr<const Model> Tuner::learn(Effort effort) {
  std::string bytes;
  on_first_rank([&] {
    if (!plain_) {
      plain_ = std::make_shared<const Model>(plainly_compressed(
          model(), {.precision = original_->info().precision}, original_->info().threads));
    }
    const Task task{plain_, &store_, budget_, failed_checks_, original_->info().threads};
    const std::optional<Model> found =
        effort == Effort::refit ? refit_guard(task, *guarded_) : search_reduction(task);
    if (found) bytes = write_dps(*found);
  });
  ranks_.broadcast_text(bytes);
  std::shared_ptr<const Model> found;
  ranks_.fail_together([&] {
    if (!bytes.empty()) found = std::make_shared<const Model>(read_dps(bytes));
  });
  return found;
}

void Tuner::tune(const Frame& own, Effort effort) {
  ledger_.add_tuning(work_for(effort));
  // The samples from a file wait until now for their labels, so that a short job starts at once.
  on_first_rank([&] {
    if (store_.is_labelled()) return;
    store_.label(*original_);
    store_.add(newest_);
  });
  // Novel atoms have most to teach. But the newest sample sets the new model's energy and gives its
  // first error, so that one must stand for the whole system.
  if (!is_sampled_whole() && !sample_and_check(own, /*around_novel_atom=*/true)) return;
  const bool has_sample = is_sampled_whole() && step_is_sampled_;
  if (!has_sample && !sample_and_check(own, /*around_novel_atom=*/false)) return;
  const std::shared_ptr<const Model> found = learn(effort);
  needs_search_ = !found && effort == Effort::refit;
  if (needs_search_) return;
  ledger_.forget_waste();
  if (!found && !guarded_) return stop("no reduction of this model is worth its guard");
  if (found && adopt(found, effort)) return;
  needs_search_ = true;
  ledger_.wait_longer();
  if (present_work() > work_of(*original_))
    switch_to(nullptr, {}, "no reduction suits the atoms now");
}

bool Tuner::adopt(const std::shared_ptr<const Model>& found, Effort effort) {
  std::unique_ptr<Evaluator> evaluator = evaluator_on_all_ranks(found, options_);
  const bool is_sound = reduced_ && !is_near_budget();
  if (is_sound && effort == Effort::search && work_of(*evaluator) >= present_work()) return false;
  guarded_ = found;
  guarded_has_failed_ = false;
  ledger_.stop_waiting();
  const std::string reason = !reduced_   ? "it has learnt from the run"
                             : !is_sound ? "its error came near the budget"
                                         : fmt::format("{:.3g}% of the atoms needed the original",
                                                       100 * now_.share_on_original);
  const SampleErrors errors = measure(*evaluator);
  switch_to(std::move(evaluator), errors, reason);
  return true;
}

std::unique_ptr<Evaluator> Tuner::evaluator_on_all_ranks(const std::shared_ptr<const Model>& model,
                                                         const EngineOptions& options) const {
  std::unique_ptr<Evaluator> evaluator;
  ranks_.fail_together([&] { evaluator = quiet_evaluator(model, options); });
  return evaluator;
}

void Tuner::switch_to(std::unique_ptr<Evaluator> reduced, const SampleErrors& errors,
                      const std::string& reason) {
  const std::string name =
      reduced ? search::summary_of(reduced->model())
              : fmt::format("the original in {}", name_of(original_->info().precision));
  const double jump = errors.energy - errors_.energy;
  reduced_ = std::move(reduced);
  errors_ = reduced_ ? errors : float32_errors_;
  sampled_.share_on_original = 0;
  journal_.add_switch({step_, name, reason, errors_.force, jump});
  if (reduced_) record_check();
  write_files();
}

void Tuner::write_files() {
  if (reduced_) return journal_.write_files(*guarded_, store_);
  journal_.write_files_for_original(model(), guarded_has_failed_);
}

void Tuner::stop(const std::string& reason) {
  stopped_ = true;
  journal_.inform(fmt::format("step {}: the run stays on the original, because {}", step_, reason));
}

Tally Tuner::end_run() {
  count_steps(std::exchange(run_has_dynamics_, false));
  write_files();
  return journal_.end_run();
}

void Tuner::on_first_rank(const std::function<void()>& work) const {
  ranks_.fail_together([&] {
    if (ranks_.is_first()) work();
  });
}

}  // namespace dpsinter::tune
