// The checks of a compressed model against its original. Each does the original's part once.
#pragma once

#include "compress/search/findings.h"
#include "measure/conditions.h"
#include "measure/distances.h"

namespace dpsinter::search {

class ErrorCheck {
 public:
  ErrorCheck(Evaluator& original, Systems systems, const Budget& budget);

  const Systems& systems() const { return systems_; }
  double rms_force() const { return forces_.rmse(); }  // The original's.
  bool has_stress() const { return has_stress_; }
  struct Measured {
    Errors errors;
    WorstParts worst;
    std::vector<SystemErrors> systems;
  };
  Measured measure(Evaluator& compressed) const { return measure(compressed, {}); }
  // The frames of the worst stretch, or of one round the worst frame if that is further over its
  // limit. There are none if both are within their limits.
  System failing_stretch(const WorstParts& worst) const;
  // Adds the checks on all the frames together, and on the worst parts.
  void run(Evaluator& compressed, Findings& findings) const;

 private:
  // `visit` gets the indices of the system and the frame, and the compressed model's result.
  using Visit = std::function<void(std::size_t, std::size_t, const Result&)>;
  Measured measure(Evaluator& compressed, const Visit& visit) const;
  void add_checks(Findings& findings) const;

  Systems systems_;
  std::vector<std::vector<Labels>> expected_;  // [system][frame]
  std::vector<Makeup> makeups_;
  // This says how often the original had more neighbours than its `sel`. It is empty for never.
  std::string overflow_;
  Errors original_from_labels_;
  ErrorSum forces_;
  bool has_stress_ = false;
  Budget budget_;
};

// A guarded model must keep to its budget in conditions that it was not shown. For any other model
// the errors there are only reported.
class ConditionCheck {
 public:
  ConditionCheck(Evaluator& original, const Conditions& conditions, const Budget& budget);

  // Returns the largest fraction of its limit that an error on the steering frames takes.
  double steering_share(Evaluator& guarded) const;
  // Returns whether frames could be made for each of the main conditions.
  bool complete() const { return missing_.empty(); }
  void run(Evaluator& compressed, Findings& findings) const;

 private:
  ErrorCheck steering_;
  ErrorCheck checked_;
  std::vector<std::string> missing_;
  Budget budget_;
};

// Wherever the original pushes two lone atoms apart by clearly more than the force budget, the
// compressed model must push too.
class DimerCheck {
 public:
  DimerCheck(Evaluator& original, const Systems& systems, const Budget& budget);

  std::size_t count_failures(Evaluator& compressed) const;
  void run(Evaluator& compressed, Findings& findings) const;

 private:
  static std::vector<double> pushes(Evaluator& evaluator, const DimerScan& scan);
  std::size_t count_failures(std::size_t scan, const std::vector<double>& found) const;

  std::vector<DimerScan> scans_;
  std::vector<std::vector<double>> expected_;
  double least_push_;
};

// Both models run without a thermostat from one state. That also gives their radial distributions.
class DriftCheck {
 public:
  DriftCheck(Evaluator& original, const Systems& systems, double temperature);

  // Why it cannot be run, if so. `run` then adds nothing.
  const std::string& obstacle() const { return obstacle_; }
  void run(Evaluator& compressed, Findings& findings) const;

 private:
  struct Run {
    std::vector<double> energies;  // In meV per atom, from the first, at each step.
    RadialDistribution distribution;
    bool overflowed = false;
  };

  Run run_with(Evaluator& evaluator) const;
  double rate(const Run& run) const;
  double wander(const Run& run) const;

  std::optional<Dynamics> start_;
  double temperature_;
  std::size_t steps_ = 0;
  double range_;
  std::optional<Run> expected_;
  bool has_caveats_;
  std::string obstacle_;
};

// All the checks.
class Verifier {
 public:
  // `seen` are the frames whose shortest distances count. The other conditions start from
  // `checked`, and the dynamics are at the sampling's temperature.
  Verifier(const std::shared_ptr<const Model>& original, const Systems& checked,
           const Systems& seen, const Budget& budget, const Sampling& sampling, int threads);

  Evaluator& exact() const { return *exact_; }  // The original in float64.
  const ErrorCheck& errors() const { return errors_; }
  const ConditionCheck& conditions() const { return conditions_; }
  const DimerCheck& dimers() const { return dimers_; }
  const DriftCheck& drift() const { return drift_; }
  // With `stop_early`, the dynamics are left out once another check has failed.
  Findings verify(const std::shared_ptr<const Model>& compressed, bool stop_early) const;

 private:
  int threads_;
  std::unique_ptr<Evaluator> exact_;
  std::unique_ptr<Evaluator> fast_;
  ErrorCheck errors_;
  ConditionCheck conditions_;
  DimerCheck dimers_;
  DriftCheck drift_;
};

}  // namespace dpsinter::search
