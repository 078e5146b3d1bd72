// What the commands that check a model against its original share.
#pragma once

#include "cli/common.h"
#include "compress/search/search_file.h"

namespace dpsinter::cli {

// The frames, the budget and the report.
Arguments check_arguments(CompressOptions& files, search::CheckOptions& checks,
                          std::vector<std::string>& structures);
void use_structures(CompressOptions& files, const std::vector<std::string>& structures);

Argument large_error_argument(bool& allowed);

// Prints it, and fails if it is a failure.
void conclude(const search::Verdict& verdict, bool json);

}  // namespace dpsinter::cli
