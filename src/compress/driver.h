// The one way from files to a Report, for the command line and for Python.
#pragma once

#include "compress/options.h"
#include "compress/report/report.h"

namespace dpsinter {

// Reads the inputs, does the task, and writes the outputs. Bad input throws. A model that misses
// its budget does not, since the report then shows why: see Report::failure.
//
// Every rank calls it. Only the first writes files, and gets a report with anything in it.
Report run_task(const CompressOptions& options);

}  // namespace dpsinter
