// The findings of a search or a check, for people.
#pragma once

#include "compress/search/checks.h"

namespace dpsinter::search {

std::string to_text(const Findings& findings);
// One file with no scripts, which loads nothing. It is meant to be passed on, so it names files
// without their folders.
std::string to_html(const Findings& with_paths);

// Three digits of a figure. One that is infinite comes from a run that collapsed.
std::string figure(const Findings& value);
// Of a dimer or a radial distribution.
std::string pair_label(const Findings& curves);
// Such as "force error (0.0021 eV/Å, limit 0.001)".
std::string failed_checks(const Findings& findings);
// One sentence each for the worst system, stretch and frame.
std::vector<std::string> worst_places(const Findings& findings);
// The times, and why the model is unreduced if it is.
std::vector<std::string> gains(const Findings& findings);
// One sentence for each thing that the checks depended on.
std::vector<std::string> conditions(const Findings& findings);

}  // namespace dpsinter::search
