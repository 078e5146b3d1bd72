#include <algorithm>

#include "compress/calibration.h"
#include "compress/search/checks.h"

namespace dpsinter::search {

DimerCheck::DimerCheck(Evaluator& original, const Systems& systems, const Budget& budget)
    : scans_(scan_dimers(systems, original.model().ntypes, original.model().rcut(), 120)),
      least_push_(std::min(10 * budget.force, 0.1)) {
  for (const DimerScan& scan : scans_) expected_.push_back(pushes(original, scan));
}

std::vector<double> DimerCheck::pushes(Evaluator& evaluator, const DimerScan& scan) {
  std::vector<double> found;
  Result result;
  for (const Frame& frame : scan.frames) {
    evaluator.compute(frame, result);
    found.push_back(result.forces[3]);
  }
  return found;
}

std::size_t DimerCheck::count_failures(std::size_t scan, const std::vector<double>& found) const {
  std::size_t count = 0;
  for (std::size_t i = 0; i < found.size(); ++i)
    count += expected_[scan][i] > least_push_ && found[i] <= 0 ? 1 : 0;
  return count;
}

std::size_t DimerCheck::count_failures(Evaluator& compressed) const {
  std::size_t count = 0;
  for (std::size_t s = 0; s < scans_.size(); ++s)
    count += count_failures(s, pushes(compressed, scans_[s]));
  return count;
}

void DimerCheck::run(Evaluator& compressed, Findings& findings) const {
  const Model& model = compressed.model();
  std::size_t failures = 0;
  for (std::size_t s = 0; s < scans_.size(); ++s) {
    const DimerScan& scan = scans_[s];
    PairCurves push{.pair = {element_name(model, scan.first), element_name(model, scan.second)},
                    .values = {expected_[s], pushes(compressed, scan)}};
    for (const Frame& frame : scan.frames) push.distance.push_back(frame.positions[1][0]);
    findings.dimers.push_back({push, scan.seen, count_failures(s, push.values.compressed)});
    failures += findings.dimers.back().failures;
  }
  findings.least_push = least_push_;
  findings.checks.push_back({Check::Kind::repulsion, static_cast<double>(failures), 0});
}

}  // namespace dpsinter::search
