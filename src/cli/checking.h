// What the commands that check a model against its original share.
#pragma once

#include "cli/common.h"
#include "compress/driver.h"

namespace dpsinter::cli {

// The frames, the budget and the report.
Arguments check_arguments(CompressOptions& options, std::vector<std::string>& structures);
void use_structures(CompressOptions& options, const std::vector<std::string>& structures);

Argument large_error_argument(bool& allowed);

// Prints the report, and fails if the model missed its budget.
void conclude(const Report& report, bool json);

}  // namespace dpsinter::cli
