// The words that the text report and the HTML page share.
#pragma once

#include "compress/report/report.h"

namespace dpsinter {

// Returns three digits of the number. One that is infinite comes from a run that collapsed.
std::string figure(double number);
// For example "Cu–Ag".
std::string pair_label(const search::PairCurves& curves);
// For example "force error (0.0021 eV/Å, limit 0.001)".
std::string failed_checks(const search::Findings& findings);
// Returns one sentence each for the worst system, stretch and frame.
std::vector<std::string> worst_places(const search::Findings& findings);
// Returns the times, and why the model is unreduced if it is.
std::vector<std::string> gains(const Verification& verification);
// Returns the limits and the times.
std::vector<std::string> about_values(const ValueVerification& verification);
std::string about_whole_model(double force_error);
std::string about_other_conditions(const search::Findings& findings);
// Returns one sentence for each thing that the checks depended on.
std::vector<std::string> conditions(const Verification& verification);

}  // namespace dpsinter
