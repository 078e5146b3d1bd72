// The two tasks that hold a model to a budget. Each fills in the report's evidence and verdict.
#pragma once

#include "compress/outputs.h"

namespace dpsinter::search {

// Writes the output each time that it has verified a faster model.
void find_fastest(const CompressOptions& options, const Inputs& inputs, Outputs& outputs,
                  Report& report);

void verify(CompressOptions options, Inputs inputs, Report& report);

}  // namespace dpsinter::search
