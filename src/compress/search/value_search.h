// The search and `verify` for a model whose output is no energy. It drives no dynamics, so all the
// checks are on single frames.
#pragma once

#include "compress/outputs.h"

namespace dpsinter::search {

void find_fastest_for_values(const CompressOptions& options, const Inputs& inputs, Outputs& outputs,
                             Report& report);
void verify_values(const CompressOptions& options, const Inputs& inputs, Report& report);

}  // namespace dpsinter::search
