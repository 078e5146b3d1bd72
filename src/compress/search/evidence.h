// What the search and `verify` share on the way from their inputs to a Verification.
#pragma once

#include "compress/inputs.h"
#include "compress/report/report.h"
#include "compress/search/checks.h"

namespace dpsinter::search {

// It checks on every frame that was given, and on the runs that `frames` holds out.
Verifier verifier_for(const CompressOptions& options, const Inputs& inputs, const FrameSets& frames,
                      const Sampling& sampling);

// Returns an empty text if their forces are large enough to show an error beyond the budget.
std::string why_frames_are_idle(const Verifier& verifier, const Budget& budget);

// Returns a Verification that says only which frames are checked.
Verification verification_on(const Inputs& inputs, const FrameSets& frames,
                             const Sampling& sampling);

// Times the models on one of `frames`. `plain` is the original after plain `compress`. It and
// `compressed` may both be null.
Speed measure_speed(const std::shared_ptr<const Model>& original,
                    const std::shared_ptr<const Model>& plain,
                    const std::shared_ptr<const Model>& compressed, const Systems& frames);

// Returns the original's properties for the first frame, or nothing unless the options ask for
// them.
std::optional<Properties> original_properties(const CompressOptions& options, const Inputs& inputs);
void add_compressed_properties(const std::shared_ptr<const Model>& compressed, const Inputs& inputs,
                               Properties& properties);

// Returns the steps that made `compressed` of `original`, as JSON.
std::string recipe_between(const Model& original, const Model& compressed);

// A model's history keeps this of the search that made it, so that `verify` can repeat the checks.
struct SearchStep {
  BudgetOptions budget;
  std::vector<double> temperatures;
  std::int64_t fingerprint;  // This is of the frames.

  Step to_step() const;
  // Returns the last one in the model's history, if there is any.
  static std::optional<SearchStep> of(const Model& model);
};

}  // namespace dpsinter::search
