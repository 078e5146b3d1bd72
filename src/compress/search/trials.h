// The candidates of a search: making them, measuring them, and settling on the best.
#pragma once

#include <deque>

#include "compress/guard_fitter.h"
#include "compress/search/checks.h"
#include "compress/search/ladders.h"
#include "core/progress.h"
#include "measure/timing.h"

namespace dpsinter::search {

// A guard with a wider reach calls the original less often. Nothing wider is tried, because the
// frames that test it cannot cover every way in which a run may leave the familiar ones.
inline constexpr std::array guard_reaches = {1.7, 1.4, 1.2};
// For the same reason a guard is widened only while its errors there stay well inside their limits.
inline constexpr double share_after_widening = 0.75;
// Dynamics that have left the frames once are apt to go further. So after the search has learnt
// from long runs, every candidate must pass with a guard of this reach.
inline constexpr double reach_after_long_runs = 1.4;
// A guarded model is slower than plain `compress` wherever it is novel. A smaller gain in speed
// elsewhere is not worth that.
inline constexpr double least_worthwhile_gain = 1.2;

// Thrown to end a search with what it has.
struct Halt {
  bool interrupted;  // Or else out of time.
};

struct Candidate {
  // This is null for one that can no longer win. Unless it is the unreduced model, it has a guard.
  std::shared_ptr<const Model> model;
  std::string summary;
  double force_error = 0;  // On the tuning frames.
  double share = 0;        // Of the budget, in the worst part of the frames that steer.
  bool keeps_apart = true;
  bool retired = false;  // It was made before the search learnt from long runs.
  // It is judged with this reach, which `model` gets only when it is verified.
  double pending_reach = 1;
  double on_original = 0;  // This share of the tuning frames' atoms needs the original.
  double seconds = 0;      // CPU time per atom, on one thread, with that share.
  std::string verdict;     // Empty until it is verified: "passed", or the name of a failed check.

  bool within(double allowance) const { return keeps_apart && share <= allowance; }
};

// How a search tells the time. A test gives it clocks that do not depend on the machine.
struct Clocks {
  // Returns the seconds since some fixed moment.
  std::function<double()> now = [watch = Stopwatch()] { return watch.seconds(); };
  // Returns the CPU time of one step on the frame, from a measurement of about `seconds`.
  std::function<double(Evaluator&, const Frame&, double seconds)> step =
      [](Evaluator& evaluator, const Frame& frame, double seconds) {
        return time_steps(evaluator, frame, seconds).best;
      };
};

class Trials {
 public:
  struct Setup {
    std::shared_ptr<const Model> original;
    Budget budget;
    TableOptions tables;
    int threads = 1;
    double seconds = HUGE_VAL;  // Left for the search.
    std::function<bool()> should_stop;
    std::function<void(const Model&)> keep;  // Takes each new best model, once it is verified.
    std::optional<int> gpu;                  // Students train on this GPU, or else on the CPU.
    Clocks clocks;
  };

  // It refers to the verifier, and to the squeezed frames.
  Trials(Setup setup, const FrameSets& frames, const Verifier& verifier);

  const Setup& setup() const { return setup_; }
  const Systems& learning() const { return learning_; }
  Calibration& calibration() { return *calibration_; }
  double seconds_left() const { return deadline_ - setup_.clocks.now(); }
  // Throws Halt.
  void poll() const;

  // The original, in the precision of the search.
  const Model& base() const { return base_; }
  void use_float64();
  Workshop workshop();

  double time(const Model& model) const;
  // Refits its bias, gives it a guard, measures it and records it. The result lasts.
  const Candidate& judge(const Model& model);
  // The share of the budget on the tuning frames that is likely to pass on all the frames.
  double allowance() const { return allowance_; }
  // How often a candidate has proved far worse on some stretch than on the tuning frames.
  std::size_t surprises() const { return surprises_; }
  // Verifies the fastest candidates until one passes, and keeps it if it is the best so far.
  void settle();
  // Takes frames of long runs of the best model. Later candidates learn from the first, and their
  // errors and times count the others. Of the earlier candidates only the best stays in the race,
  // and only if it holds its budget and its gain there.
  void learn_from(System learning, Systems tuning);

  const std::deque<Candidate>& candidates() const { return candidates_; }
  const Candidate* best() const { return best_; }
  // The first that passed, from which nothing is removed. Null if none did.
  const Candidate* unreduced() const { return unreduced_; }
  // Makes that one the best again, and keeps it.
  void return_to_unreduced();
  // These are of the best, or else of the last that was verified, if any was.
  const std::optional<Findings>& findings() const { return findings_; }

 private:
  // One whose results are not finite has an infinite share.
  Candidate measure(const Model& model);
  void score(Candidate& candidate) const;
  void use_precision(DType precision);
  void calibrate();
  // Returns the CPU time per atom that this share of novel atoms adds.
  double time_on_original(double share) const;
  double time(Evaluator& evaluator, double seconds) const;
  // Returns the widest reach of the guard that the frames which steer allow, or else `least`.
  double widest_reach(const Model& guarded, double least) const;
  // Gives the candidate's guard its reach, and runs every check.
  Findings check(Candidate& candidate) const;
  void retime(const std::vector<Candidate*>& rivals) const;
  // From here on these frames steer the search too.
  void steer_by(System stretch);
  bool verify(Candidate& candidate);

  Setup setup_;
  const Verifier* verifier_;
  double deadline_;
  Systems learning_;
  const System* squeezed_;
  std::optional<Calibration> calibration_;
  ErrorCheck tuning_;
  std::optional<ErrorCheck> long_runs_;
  std::vector<ErrorCheck> failed_stretches_;
  std::size_t surprises_ = 0;
  Frame timing_frame_;
  Model base_;
  // This is the base with tables, which every guard has as its original.
  std::shared_ptr<const Model> plain_;
  double plain_seconds_ = 0;
  std::optional<GuardFitter> fitter_;
  double allowance_ = 0.9;
  std::deque<Candidate> candidates_;
  Candidate* best_ = nullptr;
  std::optional<Findings> findings_;
  Candidate* unreduced_ = nullptr;
  std::optional<Findings> unreduced_findings_;
};

// Tries the reductions that need no training.
void search_reductions(Trials& trials);
// Runs the best model for picoseconds. If its guard then calls the original often, it gives the
// trials frames of those runs, and returns true.
bool learn_from_long_runs(Trials& trials, const Sampling& sampling);
// Distils students that are faster than the best so far, until the time is up.
void search_students(Trials& trials, const Sampling& sampling);

}  // namespace dpsinter::search
