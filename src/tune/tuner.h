// An evaluator that tunes itself as a run goes on. It starts on the original, learns a guarded
// reduction from samples of the run, and goes on checking that against the original.
// docs/tuning.md describes what a user sees.
#pragma once

#include "core/random.h"
#include "engine/engines.h"
#include "tune/journal.h"
#include "tune/ledger.h"
#include "tune/sampler.h"

namespace dpsinter::tune {

// Its model() is the original. An atom that runs on the original has the guard weight 1.
class Tuner final : public Evaluator {
 public:
  // `path` is where the file came from. The constructor makes no collective call.
  Tuner(const ModelFile& file, const std::string& path, const EngineOptions& options,
        const Settings& settings);

  EngineInfo info() const override { return running().info(); }

  // Collective. The model changes only in this call, so the host makes it only between two steps of
  // dynamics. `own` has this rank's atoms without any ghosts, in the cell of the whole system.
  void advance(const Frame& own, std::int64_t step);

  // These are the totals of this run, up to the last advance().
  const Tally& tally() const { return journal_.tally(); }
  // Collective. Logs the totals, writes the files, and begins the totals of another run.
  Tally end_run();

 private:
  enum class Effort { refit, search };

  void run(const Job& job, Result& result) override;

  Evaluator& running() const { return reduced_ ? *reduced_ : *original_; }
  double work_of(const Evaluator& evaluator) const;
  double present_work() const;
  void count_steps(bool in_dynamics);

  void decide(const Frame& own);
  // Labels a new sample, makes it the newest, and checks any reduced model on it. Returns false if
  // the system has no atoms.
  bool sample_and_check(const Frame& own, bool around_novel_atom);
  SampleErrors measure(Evaluator& evaluator);
  bool is_sampled_whole() const { return now_.atoms <= most_atoms_whole; }
  double sample_work() const;
  bool check_is_due() const;
  // Measures the reduced model on the newest sample, and leaves it if it is over the budget.
  void check();
  void record_check();
  bool is_near_budget() const;
  void narrow_precision();
  std::optional<Effort> effort_due() const;
  double work_for(Effort effort) const;
  void tune(const Frame& own, Effort effort);
  std::shared_ptr<const Model> learn(Effort effort);
  // Switches to the model, unless the one that is running is sound and does better.
  bool adopt(const std::shared_ptr<const Model>& found, Effort effort);
  std::unique_ptr<Evaluator> evaluator_on_all_ranks(const std::shared_ptr<const Model>& model,
                                                    const EngineOptions& options) const;
  // A null evaluator stands for the original.
  void switch_to(std::unique_ptr<Evaluator> reduced, const SampleErrors& errors,
                 const std::string& reason);
  void stop(const std::string& reason);

  // Collective. If the work fails, it fails on all ranks.
  void on_first_rank(const std::function<void()>& work) const;
  void write_files();

  Ranks ranks_;
  EngineOptions options_;
  Budget budget_;
  Journal journal_;

  std::unique_ptr<Evaluator> original_;
  // This is the original with tables, which the first rank makes when it first tunes.
  std::shared_ptr<const Model> plain_;
  // This is null while the run is on the original.
  std::unique_ptr<Evaluator> reduced_;
  // This is the latest guarded model, even after the run has left it. It may be null.
  std::shared_ptr<const Model> guarded_;
  DType untuned_precision_;
  bool may_narrow_ = false;
  bool needs_search_ = true;
  bool stopped_ = false;
  int failed_checks_ = 0;
  bool guarded_has_failed_ = false;

  // Only the first rank fills the store.
  SampleStore store_;
  Sample newest_;
  std::size_t samples_taken_ = 0;
  Random random_{1};
  Vec3 novel_place_{};
  std::size_t novel_atoms_ = 0;

  // What the run looks like, at the last advance() and at the last sample.
  struct Look {
    double atoms = 0;
    double share_on_original = 0;
  };
  Look now_;
  Look sampled_;
  std::int64_t step_ = 0;
  bool step_is_sampled_ = false;
  // These are the errors of the model that is running.
  SampleErrors errors_;
  SampleErrors float32_errors_;

  Ledger ledger_;
  double cores_ = 1;  // These are the threads of all ranks.
  bool run_has_dynamics_ = false;
  GuardUse counted_;
  std::size_t last_centres_ = 0;
  double seconds_ = 0;
  double original_seconds_per_atom_ = 0;
};

}  // namespace dpsinter::tune
