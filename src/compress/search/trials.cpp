#include "compress/search/trials.h"

#include <algorithm>

#include "compress/algorithms/cast.h"
#include "compress/comparison.h"
#include "core/error.h"
#include "core/log.h"

namespace dpsinter::search {
namespace {

constexpr std::size_t finalists = 5;
// One short timing on a busy machine can be out by this factor.
constexpr double timing_noise = 1.5;
// A stretch that is worse than the tuning frames by this factor is of another kind than they are.
constexpr double surprising_factor = 1.3;
// In 192 atoms of water, a lone novel atom took four times its time in the plain model. The
// surcharge for a whole frame has a limit, which is a share of the plain model's time for it.
constexpr double sparse_surcharge = 3;
constexpr double most_surcharge = 0.25;

// A few novel atoms in a small frame would decide its time by chance. So a model is timed with a
// guard that finds none, and its share of them is added from many more frames.
std::unique_ptr<Evaluator> evaluator_to_time(const Model& model) {
  return quiet_evaluator(
      std::make_shared<const Model>(model.guard ? with_reach(model, 1e6) : model), {.threads = 1});
}

std::unique_ptr<Evaluator> evaluator_of(const Candidate& candidate, int threads) {
  return quiet_evaluator(
      candidate.pending_reach == 1
          ? candidate.model
          : std::make_shared<const Model>(with_reach(*candidate.model, candidate.pending_reach)),
      {.threads = threads});
}

}  // namespace

Trials::Trials(Setup setup, const FrameSets& frames, const Verifier& verifier)
    : setup_(std::move(setup)),
      verifier_(&verifier),
      deadline_(setup_.clocks.now() + setup_.seconds),
      learning_(frames.learning),
      squeezed_(&frames.squeezed),
      tuning_(verifier.exact(), frames.tuning, setup_.budget),
      timing_frame_(timing_frame(frames.tuning)) {
  calibrate();
  use_precision(setup_.tables.precision);
}

void Trials::calibrate() {
  calibration_.emplace(learning_, teacher_from(*setup_.original, setup_.threads), setup_.threads,
                       *squeezed_, Calibration::Use::guarded);
}

void Trials::use_float64() { use_precision(DType::float64); }

void Trials::use_precision(DType precision) {
  setup_.tables.precision = precision;
  base_ = apply_recipe({make_cast(precision)}, *setup_.original, {});
  plain_ = std::make_shared<const Model>(workshop().tabulated(base_));
  plain_seconds_ = time(*plain_);
  fitter_.emplace(*calibration_, plain_, setup_.threads);
}

// Long runs have novel atoms here and there, and all of the original's weights are read for the
// sake of those few.
double Trials::time_on_original(double share) const {
  const double reading = long_runs_ ? std::min(sparse_surcharge * share, most_surcharge) : 0;
  return (share + reading) * plain_seconds_;
}

void Trials::learn_from(System learning, Systems tuning) {
  long_runs_.emplace(verifier_->exact(), std::move(tuning), setup_.budget);
  score(*best_);
  retime({best_, unreduced_});
  if (!best_->within(1) || least_worthwhile_gain * best_->seconds > unreduced_->seconds)
    return_to_unreduced();
  for (Candidate& candidate : candidates_) {
    if (&candidate == best_ || &candidate == unreduced_) continue;
    candidate.model.reset();
    candidate.retired = true;
  }
  learning_.push_back(std::move(learning));
  calibrate();
  fitter_.emplace(*calibration_, plain_, setup_.threads);
}

void Trials::poll() const {
  if (setup_.should_stop && setup_.should_stop()) throw Halt{true};
  // If the first model fails, the second is the one in float64.
  if (seconds_left() < 0 && (best_ != nullptr || candidates_.size() > 1)) throw Halt{false};
}

Workshop Trials::workshop() {
  return {&base_, &*calibration_, setup_.tables, setup_.threads, [this] { poll(); }};
}

double Trials::time(Evaluator& evaluator, double seconds) const {
  return setup_.clocks.step(evaluator, timing_frame_, seconds) /
         static_cast<double>(std::max<std::size_t>(timing_frame_.real_atoms(), 1));
}

double Trials::time(const Model& model) const { return time(*evaluator_to_time(model), 0.03); }

void Trials::score(Candidate& candidate) const {
  const auto evaluator = evaluator_of(candidate, setup_.threads);
  const ErrorCheck::Measured tuning = tuning_.measure(*evaluator);
  candidate.on_original = evaluator->guard_use().share();
  candidate.force_error = tuning.errors.force.rmse();
  double share = tuning.worst.share();
  if (long_runs_) {
    const auto fresh = evaluator_of(candidate, setup_.threads);
    share = std::max(share, long_runs_->measure(*fresh).worst.share());
    candidate.on_original = std::max(candidate.on_original, fresh->guard_use().share());
  }
  for (const ErrorCheck& stretch : failed_stretches_)
    share = std::max(share, stretch.measure(*evaluator).worst.share());
  // These frames run on the original, so they take longer than all the rest.
  if (candidate.model->guard && share <= 1) {
    const double limit =
        candidate.pending_reach > 1 ? std::min(share_after_widening / allowance_, 1.0) : 1;
    share = std::max(share, verifier_->conditions().steering_share(*evaluator) / limit);
  }
  candidate.keeps_apart = share > 1 || verifier_->dimers().count_failures(*evaluator) == 0;
  candidate.share = share;
}

Candidate Trials::measure(const Model& model) {
  Candidate candidate{.summary = summary_of(model), .force_error = HUGE_VAL, .share = HUGE_VAL};
  try {
    Model refitted = workshop().then(model, "refit_bias");
    candidate.model = std::make_shared<const Model>(
        model == *plain_ ? refitted : fitter_.value().guard(std::move(refitted)));
    if (candidate.model->guard && long_runs_ && verifier_->conditions().complete())
      candidate.pending_reach = reach_after_long_runs;
    score(candidate);
  } catch (const Error& error) {
    if (candidates_.empty()) throw;
    log_debug("{}: {}", candidate.summary, error.what());
  }
  return candidate;
}

const Candidate& Trials::judge(const Model& model) {
  Candidate candidate = measure(model);
  for (Candidate& other : candidates_) {
    const bool same =
        other.summary == candidate.summary && other.force_error == candidate.force_error;
    if (!same || other.retired) continue;
    // More frames may steer than when it was first met, and whatever beat it may have failed.
    if (other.verdict.empty()) {
      other.share = candidate.share;
      other.model = other.within(1) ? candidate.model : nullptr;
    }
    return other;
  }
  candidate.seconds = std::isfinite(candidate.share)
                          ? time(*candidate.model) + time_on_original(candidate.on_original)
                          : HUGE_VAL;
  log_debug("{}: {:.2f} µs, {:.2e} eV/Å, {:.2f} of the budget, {:.2g}% on the original{}",
            candidate.summary, 1e6 * candidate.seconds, candidate.force_error, candidate.share,
            100 * candidate.on_original, candidate.keeps_apart ? "" : ", lets a pair collapse");
  if (!candidate.within(1)) candidate.model.reset();
  for (Candidate& other : candidates_) {
    const bool beaten = candidate.model && candidate.share <= other.share &&
                        candidate.seconds < 0.7 * other.seconds;
    if (beaten && &other != best_ && &other != unreduced_) other.model.reset();
  }
  return candidates_.emplace_back(std::move(candidate));
}

// In turns, so that a busy moment costs all of them alike.
void Trials::retime(const std::vector<Candidate*>& rivals) const {
  std::vector<std::unique_ptr<Evaluator>> evaluators;
  for (Candidate* rival : rivals) {
    evaluators.push_back(evaluator_to_time(*rival->model));
    rival->seconds = HUGE_VAL;
  }
  for (std::size_t turn = 0; turn < 6 * rivals.size(); ++turn) {
    double& seconds = rivals[turn % rivals.size()]->seconds;
    seconds = std::min(seconds, time(*evaluators[turn % rivals.size()], 0.02));
  }
  for (Candidate* rival : rivals) rival->seconds += time_on_original(rival->on_original);
}

void Trials::steer_by(System stretch) {
  const ErrorCheck& check = failed_stretches_.emplace_back(
      verifier_->exact(), Systems{std::move(stretch)}, setup_.budget);
  for (Candidate& candidate : candidates_) {
    if (!candidate.model) continue;
    const auto evaluator = evaluator_of(candidate, setup_.threads);
    candidate.share = std::max(candidate.share, check.measure(*evaluator).worst.share());
    if (candidate.verdict.empty() && !candidate.within(1)) candidate.model.reset();
  }
}

double Trials::widest_reach(const Model& guarded, double least) const {
  if (!verifier_->conditions().complete()) return least;
  for (const double reach : guard_reaches) {
    if (reach <= least) break;
    const auto evaluator = quiet_evaluator(
        std::make_shared<const Model>(with_reach(guarded, reach)), {.threads = setup_.threads});
    if (long_runs_ && long_runs_->measure(*evaluator).worst.share() > allowance_) continue;
    if (verifier_->conditions().steering_share(*evaluator) <= share_after_widening) return reach;
  }
  return least;
}

// The candidate's time stays as it is, so that it compares with those whose guards are not widened.
Findings Trials::check(Candidate& candidate) const {
  if (!candidate.model->guard) return verifier_->verify(candidate.model, /*stop_early=*/true);
  const std::shared_ptr<const Model> fitted = candidate.model;
  const auto check_with = [&](double reach) {
    candidate.model = std::make_shared<const Model>(with_reach(*fitted, reach));
    return verifier_->verify(candidate.model, /*stop_early=*/true);
  };
  const double least = std::exchange(candidate.pending_reach, 1);
  const double reach = widest_reach(*fitted, least);
  Findings findings = check_with(reach);
  return findings.passed() || reach == least ? findings : check_with(least);
}

bool Trials::verify(Candidate& candidate) {
  Findings findings = check(candidate);
  candidate.verdict = "passed";
  for (const Check& check : findings.checks) {
    if (!check.passed()) candidate.verdict = check.name();
  }
  const double share = findings.budget_share();
  if (System stretch = verifier_->errors().failing_stretch(findings.worst);
      !stretch.frames.empty()) {
    if (share > surprising_factor * candidate.share) ++surprises_;
    steer_by(std::move(stretch));
  }
  if (share > 1) allowance_ = std::min(allowance_, 0.95 * candidate.share / share);
  const bool good = findings.passed();
  log_info("{} {:.2f} µs per atom with {:.2e} eV/Å: {}",
           good ? "best so far:" : fmt::format("refused for its {}:", candidate.verdict),
           1e6 * candidate.seconds, findings.errors.force.rmse(), candidate.summary);
  if (good || best_ == nullptr) findings_ = std::move(findings);
  if (!good) return false;
  best_ = &candidate;
  if (unreduced_ == nullptr) {
    unreduced_ = best_;
    unreduced_findings_ = findings_;
  }
  setup_.keep(*candidate.model);
  return true;
}

void Trials::return_to_unreduced() {
  best_ = unreduced_;
  findings_ = unreduced_findings_;
  setup_.keep(*best_->model);
}

void Trials::settle() {
  const auto faster = [](const Candidate* a, const Candidate* b) {
    return a->seconds < b->seconds;
  };
  while (true) {
    std::vector<Candidate*> open;
    for (Candidate& candidate : candidates_) {
      const bool likely = best_ == nullptr || candidate.within(allowance_ + 0.07);
      if (candidate.model && candidate.verdict.empty() && likely) open.push_back(&candidate);
    }
    std::ranges::sort(open, faster);
    if (open.empty() || (best_ != nullptr && open[0]->seconds > timing_noise * best_->seconds))
      return;
    open.resize(std::min(open.size(), finalists));
    if (best_ != nullptr) open.push_back(best_);
    retime(open);
    Candidate& fastest = **std::ranges::min_element(open, faster);
    if ((best_ != nullptr && fastest.seconds > 0.98 * best_->seconds) || verify(fastest)) return;
  }
}

}  // namespace dpsinter::search
