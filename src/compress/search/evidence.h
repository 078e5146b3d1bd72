// What the search and `verify` share on the way from their options to a verdict.
#pragma once

#include "compress/search/checks.h"
#include "compress/search/search_file.h"
#include "core/file.h"

namespace dpsinter::search {

Budget budget_of(const CheckOptions& options);
// Empty if their forces are large enough to show an error beyond the budget.
std::string why_frames_are_idle(const Verifier& verifier, const Budget& budget);

// Opened before the work, so that a name that cannot be written costs none.
class ReportFile {
 public:
  // An empty path is for no report. It must not replace any of `precious`.
  ReportFile(const std::string& path, const std::vector<std::string>& precious);

  Verdict finish(Findings findings, std::string failure);

 private:
  std::optional<AtomicFile> file_;
};

// The files, and then the systems.
std::vector<std::string> names_of(std::vector<std::string> files, const Systems& systems);
// Of the frames that are checked, in words.
std::string origin_of(const FrameSets& frames, double temperature);

// The times on one of `frames`. `plain` is the original after plain `compress`. It and `compressed`
// may both be null.
Findings measure_speed(const std::shared_ptr<const Model>& original,
                       const std::shared_ptr<const Model>& plain,
                       const std::shared_ptr<const Model>& compressed, const Systems& frames);
// The steps that made `compressed` of `original`.
Findings recipe_between(const Model& original, const Model& compressed);

// Tells one data set from another, and gives away nothing of either.
std::int64_t fingerprint(const Systems& systems);
// The budget and the temperature, for `verify`.
Step search_step(const Budget& budget, const Systems& systems, double temperature);

}  // namespace dpsinter::search
